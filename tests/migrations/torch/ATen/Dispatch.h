#pragma once
namespace detail {
at::ScalarType scalar_type(at::ScalarType type);
}
#define AT_DISPATCH_SWITCH(TYPE, ...)                                                              \
  [&] {                                                                                            \
    const auto &the_type = TYPE;                                                                   \
    switch (::detail::scalar_type(the_type)) { __VA_ARGS__ }                                       \
  }()
#define AT_DISPATCH_CASE(enumerator, type, ...)                                                    \
  case enumerator: {                                                                               \
    using scalar_t = type;                                                                         \
    return __VA_ARGS__();                                                                          \
  }
#define AT_DISPATCH_FLOATING_TYPES(TYPE, NAME, ...)                                                \
  AT_DISPATCH_SWITCH(TYPE, AT_DISPATCH_CASE(at::kFloat, float, __VA_ARGS__)                        \
                               AT_DISPATCH_CASE(at::kDouble, double, __VA_ARGS__))
