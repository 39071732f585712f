// Binds a texture reference in the ways that need a new object.

#include <cstdio>

texture<float, 2> image;
__global__ void sample(float *out) { *out = tex2D(image, 0, 0); }

// A constructor binds this reference before the reference's own constructor runs.
struct Table { Table(); } table;
texture<float, 2> early;
Table::Table() { cudaBindTextureToArray(early, (cudaArray_t)0x40); }
__global__ void sample_early() { tex2D(early, 0, 0); }

extern int current_device, context_id;

int main() {
  sample_early<<<1, 1>>>();
  size_t offset = 0;
  cudaBindTexture2D(&offset, image, (void *)0x1008, 4, 4, 512);
  printf("offset %zu\n", offset);
  sample<<<1, 1>>>(nullptr);
  sample<<<1, 1>>>(nullptr);
  image.filterMode = cudaFilterModeLinear;
  sample<<<1, 1>>>(nullptr);
  current_device = 1;
  cudaBindTextureToArray(image, (cudaArray_t)0x20);
  sample<<<1, 1>>>(nullptr);
  current_device = 0;
  sample<<<1, 1>>>(nullptr);
  cudaUnbindTexture(image);
  cudaUnbindTexture(image);
  current_device = 1;
  context_id++;
  cudaBindTextureToArray(image, (cudaArray_t)0x20);
  // The handle may now be that of another array.
  cudaBindTextureToArray(image, (cudaArray_t)0x20);
}
