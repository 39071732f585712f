#include "kernels.cuh"

#define LEAVE_FROM(count)                                                                          \
  if (thread_number(1u) >= (count))                                                                \
  return

__global__ void positions(unsigned *out, unsigned salt) {
  out[thread_number<unsigned>()] = salt + blockIdx.x + 10 * blockIdx.y + 100 * blockIdx.z +
                                   1000 * (gridDim.x + 10 * gridDim.y + 100 * gridDim.z);
}

__global__ void modifies(unsigned *out, unsigned left, Steps steps) {
  out += thread_number(1u);
  steps.by[1] += blockIdx.x;
  while (left--)
    *out += steps.by[left % 2];
}

__device__ unsigned mirrored(unsigned value) {
  extern __shared__ unsigned pool[];
  pool[threadIdx.x] = value;
  __syncthreads();
  return pool[blockDim.x - 1 - threadIdx.x];
}

__global__ void reverses(unsigned *out) {
  if (blockIdx.x % 3 == 1)
    return;
  out[thread_number(1u)] = mirrored(thread_number(7u));
}

__global__ void returns_early(unsigned *out, unsigned count) {
  __shared__ unsigned tile[64];
  if (blockIdx.x % 5 == 2)
    return;
  tile[threadIdx.x] = thread_number(3u);
  __syncthreads();
  const unsigned before = tile[threadIdx.x / 2];
  __syncthreads();
  tile[threadIdx.x] += before;
  __syncthreads();
  LEAVE_FROM(count);
  if (threadIdx.x > 3 + blockIdx.x)
    return;
  out[thread_number(1u)] = tile[threadIdx.x / 3];
}

__global__ void sums_warps(unsigned *out, unsigned warps) {
  const unsigned warp = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
  if (warp % 3 == 0 || warp >= warps)
    return;
  unsigned sum = thread_number(1u);
  for (unsigned flip = 16; flip; flip /= 2)
    sum += __shfl_xor_sync(0xffffffff, sum, flip);
  if (threadIdx.x % 32 == 0)
    out[warp] = sum;
}

__global__ void counts(unsigned *out, unsigned by) { atomicAdd(out, by); }

__global__ void names_itself(unsigned *out) {
  static unsigned calls;
  atomicAdd(out, atomicAdd(&calls, 1));
  out[1 + thread_number(1u)] = __func__[blockIdx.x] + sizeof __func__;
}

// cudaxform: ignore
__global__ void left_alone(unsigned *out) { out[thread_number<unsigned>()] = block_number(); }
