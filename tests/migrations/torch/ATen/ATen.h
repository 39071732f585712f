#pragma once
#include <ATen/Context.h>
#include <optional>
namespace at {
enum ScalarType { kFloat, kDouble };
struct TensorOptions {
  bool type_equal(const TensorOptions &other) const;
};
struct DeprecatedTypeProperties {
  bool is_cuda() const;
  ScalarType scalarType() const;
  const char *toString() const;
  bool operator==(const DeprecatedTypeProperties &other) const;
  bool operator!=(const DeprecatedTypeProperties &other) const;
  operator TensorOptions() const;
};
struct Tensor {
  [[deprecated]] DeprecatedTypeProperties &type() const;
  template <class T> [[deprecated]] T *data() const;
  Tensor data() const;
  template <class T> T *data_ptr() const;
  bool is_cuda() const;
  ScalarType scalar_type() const;
  TensorOptions options() const;
  int numel() const;
};
Tensor zeros(int size, TensorOptions options);
} // namespace at
#include <ATen/Dispatch.h>
