// Runs kernels on the CPU: block after block, each thread a fiber that runs until it must wait.
// A thread that races ahead thus always wins, which shows a missing barrier every time.
#pragma once

#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(threads)
// Each expansion is an instruction of its own, also on one line or from one macro.
#define __syncthreads() cpu::barrier(__COUNTER__)

struct uint3 {
  unsigned x, y, z;
};
struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
};
enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration };

inline uint3 threadIdx, blockIdx;
inline dim3 blockDim, gridDim;
/// What `extern __shared__` names.
inline unsigned pool[1024];

namespace cpu {

constexpr unsigned warp = 32;
enum State { Ready, AtBarrier, AtShuffle, Exited };

struct Thread {
  ucontext_t context;
  State state;
  /// Identifies the barrier that the thread waits at.
  int instruction;
  unsigned given, lane, taken;
  char stack[64 << 10];
};

inline Thread threads[128];
inline Thread *current;
inline ucontext_t scheduler;
inline std::function<void()> kernel;
inline cudaError_t lastError;

[[noreturn]] inline void fail(const char *why) {
  std::printf("fault: %s\n", why);
  std::exit(1);
}

inline unsigned wait(State state, int instruction, unsigned given) {
  current->state = state, current->instruction = instruction, current->given = given;
  swapcontext(&current->context, &scheduler);
  return current->taken;
}

inline void barrier(int instruction) { wait(AtBarrier, instruction, 0); }

/// Lets a group go on if all of it that has not exited waits in `state`.
inline bool release(Thread *first, Thread *last, State state) {
  const auto waits = [&](const Thread &each) { return each.state == state; };
  const auto busy = [&](const Thread &each) { return !waits(each) && each.state != Exited; };
  const Thread *one = std::find_if(first, last, waits);
  if (one == last || std::any_of(first, last, busy))
    return false;
  for (Thread *each = first; each != last; ++each) {
    if (!waits(*each))
      continue;
    if (each->instruction != one->instruction)
      fail("threads wait at different barrier instructions");
    each->taken = first[each->lane].given;
  }
  std::for_each(first, last, [&](Thread &each) { each.state = waits(each) ? Ready : Exited; });
  return true;
}

inline void runBlock() {
  const unsigned count = blockDim.x * blockDim.y * blockDim.z;
  for (unsigned index = 0; index < count; ++index) {
    Thread &thread = threads[index];
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack, 0, sizeof thread.stack};
    thread.state = Ready;
    makecontext(&thread.context, [] { kernel(), wait(Exited, 0, 0); }, 0);
  }
  for (bool moves = true; moves;) {
    for (unsigned index = 0; index < count; ++index) {
      threadIdx = {index % blockDim.x, index / blockDim.x % blockDim.y,
                   index / blockDim.x / blockDim.y};
      current = threads + index;
      if (current->state == Ready)
        swapcontext(&scheduler, &current->context);
    }
    moves = release(threads, threads + count, AtBarrier);
    for (unsigned first = 0; first < count; first += warp)
      moves |= release(threads + first, threads + std::min(count, first + warp), AtShuffle);
  }
  if (std::any_of(threads, threads + count, [](Thread &each) { return each.state != Exited; }))
    fail("deadlock");
}

inline cudaError_t runGrid(dim3 grid, dim3 block, std::function<void()> body) {
  if (!grid.x || !grid.y || !grid.z || grid.x > 0x7fffffff || grid.y > 65535 || grid.z > 65535)
    return lastError = cudaErrorInvalidConfiguration;
  std::fprintf(stderr, "%u\n", grid.x * grid.y * grid.z);
  gridDim = grid, blockDim = block, kernel = std::move(body);
  for (unsigned index = 0; index < grid.x * grid.y * grid.z; ++index) {
    blockIdx = {index % grid.x, index / grid.x % grid.y, index / grid.x / grid.y};
    runBlock();
  }
  return cudaSuccess;
}

/// What chevrons become: the arguments are evaluated once, and each thread gets its own copies.
template <class Call> auto launch(Call call, dim3 grid, dim3 block, size_t /*shared*/ = 0) {
  return [=](auto... arguments) { runGrid(grid, block, [&] { call(arguments...); }); };
}

template <class... Parameters, size_t... Indices>
void spread(void (*function)(Parameters...), void **array, std::index_sequence<Indices...>) {
  function(*static_cast<Parameters *>(array[Indices])...);
}

} // namespace cpu

template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*function)(Parameters...), dim3 grid, dim3 block, void **array,
                             size_t /*shared*/, void * /*stream*/) {
  const std::index_sequence_for<Parameters...> indices;
  return cpu::runGrid(grid, block, [&] { cpu::spread(function, array, indices); });
}

template <class Function, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, Function function,
                               Arguments... arguments) {
  return cpu::runGrid(config->gridDim, config->blockDim, [&] { function(arguments...); });
}

inline unsigned __shfl_xor_sync(unsigned /*mask*/, unsigned value, unsigned flip) {
  cpu::current->lane = (cpu::current - cpu::threads) % cpu::warp ^ flip;
  return cpu::wait(cpu::AtShuffle, 0, value);
}

inline unsigned atomicAdd(unsigned *to, unsigned more) { return std::exchange(*to, *to + more); }
inline cudaError_t cudaGetLastError() { return std::exchange(cpu::lastError, cudaSuccess); }
inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
template <class T> void cudaMallocManaged(T **made, size_t size) {
  *made = static_cast<T *>(std::malloc(size));
}
