// Stands in for libcudart. For each operation, prints its stream and which earlier operations
// CUDA guarantees to be complete when it starts. `cudaGetLastError` is an operation of the host.

#include <cuda_runtime_api.h>

#include <bitset>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

/// A set of operations, by their index in the current program.
using Operations = std::bitset<512>;

struct Stream {
  bool isBlocking, isAlive;
  int device;
  Operations queued;
};

constexpr int deviceCount = 2;
/// The default stream of each device, then the created ones.
std::vector<Stream> streams;
std::vector<Operations> events;
Operations completed;
size_t operationCount;
int currentDevice;
cudaStream_t pushedStream;

size_t getIndex(cudaStream_t handle) {
  const bool isDefault = !handle || handle == cudaStreamLegacy;
  return isDefault ? currentDevice : reinterpret_cast<uintptr_t>(handle) - 16;
}

/// Applies the implicit ordering between the default stream and the blocking streams.
Operations &getOrderedQueue(cudaStream_t handle) {
  const size_t index = getIndex(handle);
  Stream &stream = streams.at(index);
  if (!stream.isAlive)
    std::abort();
  stream.queued |= completed;
  if (stream.isBlocking)
    stream.queued |= streams[stream.device].queued;
  for (const Stream &other : streams)
    if (index < deviceCount && other.isBlocking && other.device == stream.device)
      stream.queued |= other.queued;
  return stream.queued;
}

void printOperation(size_t streamIndex, const Operations &predecessors) {
  std::printf("%zu ", streamIndex);
  for (size_t index = 0; index < operationCount; ++index)
    std::putchar(predecessors.test(index) ? '1' : '0');
  std::puts(".");
}

cudaError_t enqueue(cudaStream_t handle) {
  if (streams.at(getIndex(handle)).device != currentDevice)
    std::abort();
  Operations &queue = getOrderedQueue(handle);
  printOperation(getIndex(handle), queue);
  if (operationCount < queue.size())
    queue.set(operationCount++);
  return cudaSuccess;
}

} // namespace

extern "C" {

void start_program() {
  streams = {{false, true, 0, {}}, {false, true, 1, {}}};
  events.assign(1, {});
  completed.reset();
  operationCount = currentDevice = 0;
  std::puts("program");
}

void run_library() { enqueue(nullptr); }

void **__cudaRegisterFatBinary(void *) { return nullptr; }
void __cudaRegisterFatBinaryEnd(void **) {}
void __cudaUnregisterFatBinary(void **) {}
void __cudaRegisterFunction() {}
unsigned __cudaPushCallConfiguration(dim3, dim3, size_t, void *stream) {
  pushedStream = static_cast<cudaStream_t>(stream);
  return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3 *, dim3 *, size_t *, void **stream) {
  *stream = pushedStream;
  return cudaSuccess;
}
cudaError_t cudaLaunchKernel(const void *, dim3, dim3, void **, size_t, cudaStream_t stream) {
  return enqueue(stream);
}

cudaError_t cudaGetLastError() {
  printOperation(0, completed);
  return cudaSuccess;
}
cudaError_t cudaSetDevice(int device) {
  currentDevice = device;
  return cudaSuccess;
}
cudaError_t cudaDeviceSynchronize() {
  for (const Stream &stream : streams)
    if (stream.device == currentDevice)
      completed |= stream.queued;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *handle, unsigned flags) {
  *handle = reinterpret_cast<cudaStream_t>(16 + streams.size());
  streams.push_back({flags == cudaStreamDefault, true, currentDevice, {}});
  return cudaSuccess;
}
cudaError_t cudaStreamDestroy(cudaStream_t handle) {
  streams.at(getIndex(handle)).isAlive = false;
  return cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  completed |= getOrderedQueue(handle);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *, const void *, size_t, cudaMemcpyKind, cudaStream_t stream) {
  return enqueue(stream);
}
cudaError_t cudaMemcpy(void *, const void *, size_t, cudaMemcpyKind kind) {
  enqueue(nullptr);
  return kind == cudaMemcpyDeviceToHost ? cudaStreamSynchronize(nullptr) : cudaSuccess;
}
cudaError_t cudaMemsetAsync(void *, int, size_t, cudaStream_t stream) { return enqueue(stream); }
cudaError_t cudaMemset(void *, int, size_t) { return enqueue(nullptr); }

// The programs use the null event. Only the pack's helper creates others.
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
  *event = reinterpret_cast<cudaEvent_t>(events.size());
  events.emplace_back();
  return cudaSuccess;
}
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  events.at(reinterpret_cast<uintptr_t>(event)) = getOrderedQueue(stream);
  return cudaSuccess;
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  completed |= events.at(reinterpret_cast<uintptr_t>(event));
  return cudaSuccess;
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  getOrderedQueue(stream) |= events.at(reinterpret_cast<uintptr_t>(event));
  return cudaSuccess;
}
}
