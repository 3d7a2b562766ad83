// build: histogram.hipfb targets=simulated
// build: histogram-unannotated.hipfb targets=simulated -D__restrict__=
#include <hip/hip_runtime.h>

// Adds the number of pixels of each brightness to bins. A block has 256 threads.
extern "C" __global__ void count(const unsigned char* __restrict__ pixels, unsigned* __restrict__ bins, int n) {
    __shared__ unsigned local[256];
    local[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&local[pixels[i]], 1);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}

// Replaces each brightness by its entry in a table.
extern "C" __global__ void remap(const unsigned char* __restrict__ pixels, const unsigned char* __restrict__ table,
                                 unsigned char* __restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = table[pixels[i]];
}
