// Stands in for the runtime, and prints the lifetime of each texture object.

#include <cstdio>
#include <cuda_runtime_api.h>

int current_device, context_id = 1, object_count;

cudaError_t cudaGetDevice(int *device) { return *device = current_device, cudaSuccess; }
cudaError_t cudaStreamGetId(cudaStream_t, unsigned long long *id) {
  return *id = context_id, cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr, int) {
  return *value = 512, cudaSuccess;
}
cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                            cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}
cudaError_t cudaDestroyTextureObject(cudaTextureObject_t object) {
  return printf("destroy %llu\n", object), cudaSuccess;
}
cudaError_t cudaCreateTextureObject(cudaTextureObject_t *object, const cudaResourceDesc *resource,
                                    const cudaTextureDesc *sampler, const cudaResourceViewDesc *) {
  *object = ++object_count;
  printf("create %llu at %p width %zu filter %d address %d\n", *object,
         resource->res.pitch2D.devPtr, resource->res.pitch2D.width, sampler->filterMode,
         sampler->addressMode[1]);
  return cudaSuccess;
}
