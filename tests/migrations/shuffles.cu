#define SHUFFLE(v) __shfl_xor(v, 1)
template <class T> __device__ T sum_lanes(T value) {
#pragma unroll
  for (int offset = 16; offset > 0; offset /= 2) value += __shfl_down(value, offset);
  return value;
}
__device__ int find_first(const int *items, int count) {
  if (items[threadIdx.x] < 0) return -1;
  int total = __ballot(count);
  for (int i = threadIdx.x; i < count; i += 32) {
    if (items[i] == 0) break;
    if (items[i] == 1) continue;
    total += __shfl(i, 0, 8);
  }
  return total;
}
__global__ void kernel(float *out, int *items, int count) {
  int lane = threadIdx.x % 32;
  if (lane < count) out[lane] = sum_lanes(out[lane]);
  else if (items[lane]++) items[0] = sum_lanes(lane);
  else items[1] = SHUFFLE(lane);
  int neighbor = lane > 3 ? __shfl_up(lane, 1) : 0;
  if (blockIdx.x == 0) items[2] = find_first(items, neighbor) + __all(lane);
  if (lane < 4 && __any(neighbor)) out[0] = 0;
}
__global__ void aligned(int *items, int count) {
  if ((blockIdx.x * blockDim.x + threadIdx.x) / 32 < count) items[0] = __shfl(count, 1);
}
__global__ void unaligned(int *items, int count) {
  if ((blockIdx.x * blockDim.x + threadIdx.x) / 32 < count) items[0] = __shfl(count, 2);
}
void run(int *items) { aligned<<<2, 64>>>(items, 1); unaligned<<<2, 48>>>(items, 1); }

__device__ int get_leader(int value) { return __shfl(value, 0); }

__global__ void drain(int *items) {
  int value = items[threadIdx.x];
  while (value > 0 && __any(value > 2)) value--;
  if (value)
#pragma unroll
    for (int step = 16; step; step /= 2) value += __shfl_down(value, step);
}

#define ADD_UPPER(v) do { if (threadIdx.x < 16) v += __shfl_down(v, 8); } while (0)
__global__ void add_twice(int *items) { ADD_UPPER(items[0]); ADD_UPPER(items[1]); }

struct Thread { unsigned lane = threadIdx.x % 32, warp = 0; };
__device__ int read_low(int value, int lane = threadIdx.x % 32) { return lane < 16 ? __shfl(value, 0) : 0; }
__global__ void read_lanes(int *items) {
  Thread thread;
  auto [own_lane, own_warp] = thread;
  if (thread.lane < 8) items[0] = __any(1);
  if (own_lane < 4) items[1] = __any(1);
  items[2] = read_low(1);
}

__host__ __device__ inline int count_votes(int vote) {
#ifdef __CUDA_ARCH__
  return __popc(__ballot(vote));
#else
  return vote != 0;
#endif
}
__host__ __device__ int count_odd(int value) { return value > 0 ? count_votes(value & 1) : 0; }
__global__ void count_all(int *items) { items[threadIdx.x] = count_odd(items[threadIdx.x]); }

struct Flag { int value; __device__ explicit operator bool() const { return value < 7; } };
__global__ void test_flag(int *items) { Flag flag{items[threadIdx.x]}; if (flag) items[0] = __ballot(1); }
