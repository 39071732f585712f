// Each step is slow and does not commute with the others, so a lost ordering changes the output.
#include <cstdio>

__global__ void step(unsigned *state, unsigned id) {
  const unsigned value = *state;
  const long long start = clock64();
  while (clock64() - start < 2000000) {
  }
  *state = value * 31 + id;
}

unsigned *state;

void print_state(const char *scenario) {
  unsigned value;
  const cudaError_t status = cudaMemcpy(&value, state, sizeof value, cudaMemcpyDeviceToHost);
  std::printf("%s: %u, status %d\n", scenario, value, status);
}

void run_step(unsigned id) { step<<<1, 1>>>(state, id); }

void run_pipeline(cudaStream_t stream) {
  const unsigned seed = 7;
  cudaMemcpy(state, &seed, sizeof seed, cudaMemcpyHostToDevice);
  run_step(1);
  step<<<1, 1, 0, cudaStreamLegacy>>>(state, 2);
  print_state("pipeline");
}

void run_between_default_work(cudaStream_t stream) { step<<<1, 1>>>(state, 3); }

void run_between_workers(cudaStream_t stream) {
  cudaStream_t workers[2];
  for (cudaStream_t &worker : workers)
    cudaStreamCreate(&worker);
  step<<<1, 1, 0, workers[0]>>>(state, 4);
  step<<<1, 1>>>(state, 5);
  step<<<1, 1, 0, workers[1]>>>(state, 6);
  print_state("workers");
}

void clear_pinned(cudaStream_t stream) {
  unsigned *pinned;
  cudaMallocHost(&pinned, sizeof *pinned);
  *pinned = 1;
  step<<<1, 1>>>(state, 7);
  cudaMemset(pinned, 0, sizeof *pinned);
  std::printf("pinned: %u\n", *static_cast<volatile unsigned *>(pinned));
}

int main() {
  cudaMalloc(&state, sizeof *state);
  cudaStream_t streams[2];
  cudaStreamCreateWithFlags(&streams[0], cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&streams[1], cudaStreamNonBlocking);
  run_pipeline(streams[0]);
  run_step(8);
  run_between_default_work(streams[0]);
  run_between_default_work(streams[1]);
  run_step(9);
  print_state("default work");
  run_between_workers(streams[1]);
  clear_pinned(streams[0]);
  print_state("end");
}
