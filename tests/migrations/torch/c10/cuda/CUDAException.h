#pragma once
#include <cuda_runtime_api.h>
#define C10_CUDA_CHECK(call)                                                                       \
  do {                                                                                             \
    if (call)                                                                                      \
      throw 1;                                                                                     \
  } while (0)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
