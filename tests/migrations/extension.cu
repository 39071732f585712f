#include <ATen/ATen.h>
#include <THC/THC.h>

extern THCState *state;

#define CHECK_CUDA(x) AT_CHECK(x.type().is_cuda(), #x " must be a CUDA tensor")

template <class T> __global__ void scale(T *values, int *flags) {}

template <class T> T *get_values(const at::Tensor *tensor) { return tensor->data<T>(); }

__constant__ float factor;

at::Tensor forward(at::Tensor shape, const at::Tensor &input) {
  CHECK_CUDA(input);
  AT_CHECK(input.type() != shape.data().type(), "the types must differ");
  at::Tensor output = at::zeros(4, input.type());
  int *flags = (int *)THCudaMalloc(state, 4);
  THCudaCheck(cudaMemset(flags, 0, 4));
  AT_DISPATCH_FLOATING_TYPES(input.type(), "forward", ([&] {
    scale<<<1, THCCeilDiv(input.numel(), 4)>>>(input.data<scalar_t>(), flags);
  }));
  cudaMemcpyToSymbolAsync(factor, input.data<float>(), 4, 0, cudaMemcpyDefault);
  int flag;
  cudaMemcpy(&flag, flags, 4, cudaMemcpyDeviceToHost);
  THCudaFree(state, flags);
  return output;
}

void backward(at::Tensor gradient) {
  THCState *local_state = at::globalContext().lazyInitCUDA();
  cudaStream_t stream = THCState_getCurrentStream(local_state);
  if (gradient.type().scalarType() == at::kFloat)
    scale<<<1, 32, 0, stream>>>(get_values<float>(&gradient), nullptr);
  THCudaCheck(cudaGetLastError());
  AT_DISPATCH_FLOATING_TYPES(gradient.type(), "backward", ([&] { scale<<<1, 32, 0, stream>>>(gradient.data<scalar_t>(), nullptr); }));
  THCudaCheck(cudaGetLastError());
}

void scale_into(at::Tensor &result, const at::Tensor &source) {
  result = source;
  cudaMemset2D(nullptr, 4, 0, 4, 1);
  cudaStreamSynchronize(cudaStream_t());
  cudaFreeAsync(nullptr, 0);
  scale<<<1, 32>>>(result.data<float>(), nullptr);
}

void scale_pointer(const at::Tensor *pointer) { scale<<<1, 32>>>(pointer->data<float>(), nullptr); }

void scale_optional(const std::optional<at::Tensor> &bias) {
  if (bias) scale<<<1, 32>>>(bias->data<float>(), nullptr);
}

void clear(at::Tensor cleared) { cudaMemset(cleared.data<float>(), 0, 4); }
