// Each marked line is an obstacle, and its refusal has these words.
#include <cooperative_groups.h>
#include <library.cuh>
namespace cg = cooperative_groups;

__global__ void grid_sync() {
  cg::this_grid().sync(); // refused: `this_grid`
}
__device__ unsigned by_group() {
  return cg::this_thread_block().group_index().x; // refused: `group_index`
}
__global__ void group_index(unsigned *out) { *out = by_group(); }
__global__ void by_library(unsigned *out) {
  *out = library::row(); // refused: `library::row`
}
__global__ void by_assembly(unsigned *out) {
#ifdef NEVER_BUILT
  asm("mov.u32 %0, %%nctaid.y;" : "=r"(*out)); // refused: `ctaid`
#endif
}
#ifdef OTHER_BUILD
__device__ void step() { cg::this_grid().sync(); } // refused: `this_grid`
#else
__device__ void step() {}
#endif
__global__ void by_other_build() { step(); }
__global__ void __cluster_dims__(2, 1, 1) clustered() {} // refused: clusters
__global__ void spins(volatile unsigned *flags) {
  unsigned seen;
  do // refused: may wait
    seen = flags[blockIdx.x + 1];
  while (!seen);
}
__global__ void idles(int *flag) {
  while (*flag == 0) // refused: may wait
    __threadfence();
}
__global__ void polls(int *flag) {
  for (int seen = 0; !seen;) // refused: may wait
    asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(flag));
}
__global__ void locks(int *lock) {
  while (atomicCAS(lock, 0, 1)) { // refused: may wait
  }
}
__global__ void locks_bit(int *word) {
  int old = *word, assumed;
  do { // refused: may wait
    assumed = old & ~1;
    old = atomicCAS(word, assumed, assumed | 1);
  } while (assumed != old);
}
__global__ void takes_permit(int *permits) {
  while (atomicSub(permits, 1) <= 0) // refused: may wait
    atomicAdd(permits, 1);
}
__global__ void jumps_back(int *flag) {
retry:
  if (__ldcg(flag))
    return;
  goto retry; // refused: may wait
}
__device__ void recurse(volatile int *flag) {
  if (!*flag)
    recurse(flag); // refused: may wait
}
__global__ void recurses(int *flag) { recurse(flag); }
__device__ void load(int *flag, int &value) { value = atomicOr(flag, 0); }
__global__ void broadcasts(int *flag) {
  __shared__ int seen;
  for (;;) { // refused: may wait
    if (threadIdx.x == 0)
      load(flag, seen);
    __syncthreads();
    if (seen)
      break;
  }
}
__global__ void times_out(volatile int *flag) {
  for (int tries = 0; tries < 1000000; ++tries) // refused: may wait
    if (*flag)
      break;
}
__global__ void scans(int *flags, int count) {
  for (int next = 0; next < count; __threadfence()) // refused: may wait
    if (flags[next])
      ++next;
}
__global__ void waits_in_library(int *flag) {
  library::await(flag); // refused: may wait
}
__global__ void through_pointer(void (*step)()) {
  step(); // refused: not in view
}
extern "C" __global__ void by_name() {} // refused: launched by name

struct Marker {
  unsigned *to;
  __device__ ~Marker() {
    *to = blockIdx.x; // refused: destructor
  }
};
struct Holder {
  Marker marker;
};
__global__ void destroys(unsigned *out) { Holder holder{{out}}; }
struct Place {
  unsigned x = gridDim.x; // refused: outside a function
};
__global__ void initialises(unsigned *out) { *out = Place().x; }
__device__ unsigned twice(unsigned x = blockIdx.x); // refused: default value
__device__ unsigned twice(unsigned x) { return 2 * x; }
__global__ void defaults(unsigned *out) { *out = twice(); }
__global__ void qualified(unsigned *out) {
  *out = ::blockIdx.x; // refused: still mean the global
}
template <class F> __global__ void apply(F step) { step(); }
template <class F> __global__ void hand_on(F step) { library::call(step); }

__global__ void split_register(int *out) {
  asm("mov.u32 %0, %%cta" "id.x;" : "=r"(*out)); // refused: ctaid
}

__global__ void given_clusters() {}
__global__ void cooperative() {}
__global__ void in_graph() {}
__global__ void with_attributes() {}
__global__ void forwarded(int) {}
__global__ void partner(unsigned *out) { *out = blockIdx.x; }
template <class K, class... A> void launch(K kernel, A... all) { kernel<<<9, 1>>>(all...); }

void run(cudaGraph_t graph, cudaLaunchAttribute *attributes, unsigned *out, bool first) {
  cudaLaunchCooperativeKernel((void *)cooperative, 9, 1, nullptr, 0, 0); // refused: cooperative
  cudaFuncSetAttribute(given_clusters, cudaFuncAttributeRequiredClusterDepth, 2); // refused: cluster
  cudaKernelNodeParams node = {};
  node.func = (void *)in_graph;
  node.kernelParams = nullptr;
  cudaGraphAddKernelNode(nullptr, graph, nullptr, 0, &node); // refused: graph
  cudaLaunchConfig_t config = {9, 1, 0, 0, attributes, 1};
  cudaLaunchKernelEx(&config, with_attributes); // refused: attributes
  launch(forwarded, 1);                         // refused: any kernel
  (first ? partner : group_index)<<<9, 1>>>(out);
  apply<<<9, 1>>>([out] __device__() {
    *out = blockIdx.x; // refused: made elsewhere
  });
}

void run_library(unsigned *out) {
  hand_on<<<9, 1>>>([out] __device__() {
    *out = gridDim.x; // refused: made elsewhere
  });
}
