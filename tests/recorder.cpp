// Stands in for libcudart, so that a program runs without a GPU and prints its launches.
// Kernels may take `int`, `long` and `dim3`; their mangled names say which.

#include <cuda_runtime_api.h>
#include <cxxabi.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

struct Kernel {
  const void *address;
  const char *mangled;
  const Kernel *next;
};

struct Configuration {
  dim3 grid, block;
  size_t shared;
  void *stream;
};

const Kernel *kernels;
Configuration pushed;

cudaError_t record(const void *address, void **arguments, const Configuration &configuration) {
  const Kernel *kernel = kernels;
  while (kernel && kernel->address != address)
    kernel = kernel->next;
  char *name = kernel ? abi::__cxa_demangle(kernel->mangled, nullptr, nullptr, nullptr) : nullptr;
  if (!name)
    std::abort();
  char *parameters = std::strrchr(name, '(');
  *parameters++ = '\0';
  name[std::strcspn(name, "<")] = '\0';
  const char *scope = std::strrchr(name, ':');
  std::printf("%s(", scope ? scope + 1 : name);
  int index = 0;
  for (char *type = std::strtok(parameters, ",)"); type; type = std::strtok(nullptr, ",)")) {
    const void *value = arguments[index];
    type += *type == ' ';
    if (std::strcmp(type, "dim3") == 0) {
      std::printf("%s{%u}", index++ ? ", " : "", static_cast<const dim3 *>(value)->x);
      continue;
    }
    const bool wide = std::strcmp(type, "long") == 0;
    std::printf("%s%ld", index++ ? ", " : "",
                wide ? *static_cast<const long *>(value) : *static_cast<const int *>(value));
  }
  std::printf(") grid %u block %u shared %zu stream %zu\n", configuration.grid.x,
              configuration.block.x, configuration.shared,
              reinterpret_cast<size_t>(configuration.stream));
  std::fflush(stdout);
  std::free(name);
  return cudaSuccess;
}

} // namespace

extern "C" {

void **__cudaRegisterFatBinary(void *) {
  static void *handle;
  return &handle;
}
void __cudaRegisterFatBinaryEnd(void **) {}
void __cudaUnregisterFatBinary(void **) {}
void __cudaRegisterVar(void **, char *, char *, const char *, int, size_t, int, int) {}
char __cudaInitModule(void **) { return 1; }

void __cudaRegisterFunction(void **, const char *address, char *, const char *mangled, int, void *,
                            void *, void *, void *, int *) {
  kernels = new Kernel{address, mangled, kernels};
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void *stream) {
  pushed = {grid, block, shared, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void **stream) {
  *grid = pushed.grid;
  *block = pushed.block;
  *shared = pushed.shared;
  *stream = pushed.stream;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *address) {
  *kernel = address;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared, cudaStream_t stream) {
  return record(kernel, arguments, {grid, block, shared, stream});
}

cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared, cudaStream_t stream) {
  return record(kernel, arguments, {grid, block, shared, stream});
}

cudaError_t cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                        size_t shared, cudaStream_t stream) {
  return record(kernel, arguments, {grid, block, shared, stream});
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *kernel,
                                void **arguments) {
  return record(kernel, arguments,
                {config->gridDim, config->blockDim, config->dynamicSmemBytes, config->stream});
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t *, cudaGraph_t, const cudaGraphNode_t *, size_t,
                                   const cudaKernelNodeParams *node) {
  return record(node->func, node->kernelParams,
                {node->gridDim, node->blockDim, node->sharedMemBytes, nullptr});
}

cudaError_t cudaFuncSetAttribute(const void *, cudaFuncAttribute, int) { return cudaSuccess; }

cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
const char *cudaGetErrorString(cudaError_t) { return ""; }
int nvtxRangePushA(const char *) { return std::puts("push"); }
int nvtxRangePop() { return std::puts("pop"); }

cudaError_t cudaGetLastError() {
  std::puts("check");
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  std::puts("synchronize");
  return cudaSuccess;
}
}
