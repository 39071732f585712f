#include <cstdio>
#define REAL float
#define FETCH(i) tex1Dfetch(weights, i)
texture<REAL, 1, cudaReadModeElementType> weights, biases;
namespace images { texture<uchar4, cudaTextureType2D, cudaReadModeNormalizedFloat> colors; }
namespace { typedef texture<int2> Pairs; Pairs pairs; }
surface<void, 2> canvas;
__device__ float get_weight(int index, int scale = 2) { return FETCH(index) * scale + tex1Dfetch(biases, 0); }
__device__ float get_first(const texture<float, 1> source) { return tex1Dfetch(source, 0); }
template <int Size> __global__ void blend(float *out);
template <int Size> __global__ void blend(float *out) {
  auto get_red = [&](float x) { return tex2D(images::colors, x, 0.5f).x; };
  out[0] = get_weight(threadIdx.x) + get_red(1) + get_first(biases) + tex1Dfetch(pairs, 1).x;
  surf2Dwrite(out[0], canvas, 0, 0);
}
void bind_all(texture<float, 1> &target, const float *data) { cudaBindTexture(NULL, target, data); }
void run(float *out, cudaArray_t array, size_t bytes) {
  size_t offset;
  cudaBindTexture(&offset, weights, out, bytes);
  bind_all(biases, out);
  images::colors.filterMode = cudaFilterModeLinear;
  cudaBindTextureToArray(&images::colors, array, &images::colors.channelDesc);
  cudaBindSurfaceToArray(canvas, array);
  blend<1><<<1, 32>>>(out);
  void *arguments[] = {&out};
  cudaLaunchKernel((void *)blend<2>, 1, 32, arguments, 0, 0);
  cudaUnbindTexture(weights);
}
__global__ void get_pair(float *out) { *out = tex1Dfetch(pairs, 0).x; }
void run_hidden(float *out, int pairs) { get_pair<<<1, pairs>>>(out); }
struct Runner { float *pairs; void run() { get_pair<<<1, 1>>>(pairs); } };
namespace left { texture<int> table; }
namespace right { texture<int> table; }
__global__ void add_tables(int *out) { *out = tex1Dfetch(left::table, 0) + tex1Dfetch(right::table, 0); }
typedef float Sample;
texture<Sample> samples;
template <class Sample> __global__ void convert(Sample *out) { *out = tex1Dfetch(samples, 0); }
void run_convert(int *out) { convert<<<1, 1>>>(out); }

__device__ texture<int> qualified;
__global__ void read_qualified(int *out) { *out = tex1Dfetch(qualified, 0); }
