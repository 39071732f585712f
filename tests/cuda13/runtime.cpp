// Stands in for either runtime, and prints each call in terms that are the same for both.

#include <cstdio>
#include <cuda.h>
#include <cuda_runtime_api.h>

namespace {

cudaError_t place(const char *call, size_t bytes, bool host, int device, const void *stream) {
  std::printf("%s %zu on %s %d stream %p\n", call, bytes, host ? "host" : "device",
              host ? 0 : device, stream);
  return cudaSuccess;
}

cudaError_t counted(const char *call, size_t count, unsigned flags, const void *added = nullptr) {
  std::printf("%s %zu flags %u added %p\n", call, count, flags, added);
  return cudaSuccess;
}

int clockRate(int device) { return 1000 + device; }
int computeMode(int device) { return device % 2; }

} // namespace

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device) {
  *value = attribute == cudaDevAttrClockRate     ? clockRate(device)
           : attribute == cudaDevAttrComputeMode ? computeMode(device)
                                                 : -1;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
  *properties = {};
  properties->asyncEngineCount = device;
#if CUDART_VERSION < 13000
  properties->clockRate = clockRate(device);
  properties->computeMode = computeMode(device);
  properties->deviceOverlap = device > 0;
#endif
  return cudaSuccess;
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return counted("limit", value, limit);
}

#if CUDART_VERSION >= 13000
cudaError_t cudaMemAdvise(const void *, size_t bytes, cudaMemoryAdvise, cudaMemLocation at) {
  return place("advise", bytes, at.type == cudaMemLocationTypeHost, at.id, nullptr);
}
cudaError_t cudaMemPrefetchAsync(const void *, size_t bytes, cudaMemLocation at, unsigned flags,
                                 cudaStream_t stream) {
  return place("prefetch", bytes + flags, at.type == cudaMemLocationTypeHost, at.id, stream);
}
CUresult cuMemPrefetchAsync(CUdeviceptr, size_t bytes, CUmemLocation at, unsigned flags,
                            CUstream stream) {
  return CUresult(
      place("driver prefetch", bytes + flags, at.type == CU_MEM_LOCATION_TYPE_HOST, at.id, stream));
}
CUresult cuCtxCreate(CUcontext *, CUctxCreateParams *added, unsigned flags, CUdevice device) {
  return CUresult(counted("context", device, flags, added));
}
cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t, cudaGraphNode_t *,
                                                const cudaGraphEdgeData *added, size_t count,
                                                unsigned flags) {
  return counted("capture", count, flags, added);
}
#else
cudaError_t cudaThreadSetLimit(cudaLimit limit, size_t value) {
  return cudaDeviceSetLimit(limit, value);
}
cudaError_t cudaMemAdvise(const void *, size_t bytes, cudaMemoryAdvise, int device) {
  return place("advise", bytes, device == cudaCpuDeviceId, device, nullptr);
}
cudaError_t cudaMemAdvise_v2(const void *, size_t bytes, cudaMemoryAdvise, cudaMemLocation at) {
  return place("advise", bytes, at.type == cudaMemLocationTypeHost, at.id, nullptr);
}
cudaError_t cudaMemPrefetchAsync(const void *, size_t bytes, int device, cudaStream_t stream) {
  return place("prefetch", bytes, device == cudaCpuDeviceId, device, stream);
}
CUresult cuMemPrefetchAsync(CUdeviceptr, size_t bytes, CUdevice device, CUstream stream) {
  return CUresult(place("driver prefetch", bytes, device == CU_DEVICE_CPU, device, stream));
}
CUresult cuCtxCreate(CUcontext *, unsigned flags, CUdevice device) {
  return CUresult(counted("context", device, flags));
}
cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t, cudaGraphNode_t *, size_t count,
                                                unsigned flags) {
  return counted("capture", count, flags);
}
#endif
