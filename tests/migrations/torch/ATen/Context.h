#pragma once
#include <c10/util/Exception.h>
namespace at {
struct Context {
  void lazyInitCUDA() {}
};
Context &globalContext();
} // namespace at
