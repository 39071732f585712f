#pragma once
#include <ATen/ATen.h>
namespace at {
int device_of(const Tensor &tensor);
int device_of(const std::optional<Tensor> &tensor);
struct OptionalDeviceGuard {
  explicit OptionalDeviceGuard(int device);
};
} // namespace at
