// Forms that both packs must take, and whose result must compile.
#include <cooperative_groups.h>
#include <cassert>
#include <vector>
namespace cg = cooperative_groups;

#ifdef BY_ROW
#define BLOCK blockIdx.y
#else
#define BLOCK 0
#endif
#define DEFINE(name, step)                                                                         \
  __global__ void name(int *p) { p[blockIdx.x] += step; }
#define TIMED(work)                                                                                \
  do {                                                                                             \
    work;                                                                                          \
  } while (0)
#define CHECK(call)                                                                                \
  if ((call) != cudaSuccess)                                                                       \
  throw 1
#define LAUNCH(kernel, grid, ...) kernel<<<grid, 32>>>(__VA_ARGS__)

struct Big {
  int values[64];
};
struct Buffer {
  Buffer(const Buffer &) = delete;
  operator int *() const;
};

namespace deep {
__device__ int depth(int n) { return n ? depth(n - 1) : blockIdx.z; }
__device__ int pick(int) { return blockIdx.x; }
__device__ int pick(float) { return 0; }
template <class... T> __device__ int all(T... values) { return (values + ... + gridDim.x); }
__device__ int row() { return BLOCK; }
__device__ int given(uint3 at = blockIdx) { return at.x; }
__global__ void calls(int *p) { *p = depth(2) + pick(1) + pick(1.f) + all(1, 2) + row() + given(); }
} // namespace deep

DEFINE(add_one, 1)
DEFINE(add_two, 2)

__global__ void constant(const __grid_constant__ Big big, int *__restrict__ p, int) {
  assert(p);
  const auto generic = [&](auto at) { return big.values[at] + deep::depth(at); };
  p[blockIdx.x] = generic(threadIdx.x);
}

__global__ void groups(int *p, int n) {
  cg::thread_block block = cg::this_thread_block();
  const auto warp = cg::tiled_partition<32>(block);
  cg::sync(block);
  if (blockIdx.x * warp.meta_group_size() + warp.meta_group_rank() >= n)
    return;
  p[blockIdx.x] = warp.shfl_down(n, 1);
}

// None of these loops waits for another block.
__global__ void retries(int *total, volatile int *tags) {
  int old = *total, assumed;
  do {
    assumed = old;
    old = atomicCAS(total, assumed, *(float *)&assumed * 3);
  } while (assumed != old);
  for (float seen = *total; seen < 5;) {
    const float expected = seen;
    seen = __int_as_float(atomicCAS(total, __float_as_int(expected), __float_as_int(5)));
    if (seen == expected)
      break;
  }
  for (int ticket; (ticket = atomicAdd(total + 1, 1)) < 100;)
    total[ticket] = 1;
  for (int slot = 0; slot < 8; ++slot)
    if (atomicCAS(total + slot, 0, 1) == 0)
      break;
  for (int link = 0; total[link];)
    link = total[link];
  while (*total > 9)
    *total /= 2;
  __shared__ volatile int ready;
  while (!ready) {
  }
  do
    tags[0] = threadIdx.x;
  while (tags[0] != threadIdx.x);
}

struct Node {
  int size;
  __device__ int count() const { return size; }
  __device__ void clear() { size = 0; }
};
__global__ void uniform(Node *nodes,
#ifdef BY_ROW
                        int row,
#endif
                        volatile int *go) {
  const int block_offset = blockIdx.x;
  Node &node = nodes[block_offset];
  if (node.count() < 2)
    return;
  node.clear();
  if (threadIdx.x < 64)
    __syncwarp();
  const unsigned mask = __ballot_sync(~0u, threadIdx.x < 3);
  if (threadIdx.x < 3)
    __syncwarp(mask);
  if (threadIdx.x % 2)
    cg::coalesced_threads().sync();
  while (!*go) {
  }
}
void run_one_block(Node *nodes, int *go) {
  uniform<<<1, 96>>>(nodes,
#ifdef BY_ROW
                     1,
#endif
                     go);
}

__device__ int get_tile() { return blockIdx.y; }
template <bool Tiled> __global__ void discards(int *p) {
  if constexpr (Tiled)
    *p = get_tile();
}
void run_untiled(int *p) {
  cudaFuncSetAttribute(discards<false>, cudaFuncAttributeMaxDynamicSharedMemorySize, 1);
  discards<false><<<9, 512>>>(p);
}

__global__ void overloaded(int) {}
__global__ void overloaded(float *) {}
template <class T> void run(T *p) { overloaded<<<{2, 3}, 1>>>(*p); }

struct Solver {
  int *data, count;
  void step(std::vector<int *> &all, const Buffer &buffer, int slice) {
    switch (slice) {
    case 0:
      add_one<<<count, 1>>>(data);
    case 1:
      add_two<<<slice, count>>>(all[slice]);
      break;
    default:
      return groups<<<count++, 32>>>(buffer, count);
    }
    TIMED((deep::calls<<<count, 1>>>(nullptr)));
    LAUNCH(retries, 5, data, data);
    LAUNCH(constant, slice, {}, 0, 1);
    run(data);
    void *arguments[] = {&data};
    CHECK(cudaLaunchKernel((void *)add_one, count, 1, arguments, 0, 0));
    cudaError_t error = cudaLaunchKernel((void *)add_two, 7, 1, arguments, 0, 0);
    CHECK(error);
  }
};
