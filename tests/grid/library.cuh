// Stands for a library: the tests reach it as a system header.
namespace library {
__device__ inline unsigned inner() { return blockIdx.y; }
__device__ inline unsigned row() { return inner(); }
__device__ inline void await(volatile int *flag) {
  while (!*flag) {
  }
}
template <class F> __device__ void call(F step) { step(); }
}
