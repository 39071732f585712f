#pragma once
#include <cuda_runtime_api.h>
namespace at::cuda {
struct CUDAStream {
  operator cudaStream_t() const;
};
CUDAStream getCurrentCUDAStream();
} // namespace at::cuda
