// build: jacobi.hipfb targets=simulated
// build: jacobi-unannotated.hipfb targets=simulated -D__restrict__=
#include <hip/hip_runtime.h>

#include "block_sum.h"

// One Jacobi sweep of Poisson's equation on an n by n plate whose edges keep their temperature.
extern "C" __global__ void sweep(const float* __restrict__ plate, const float* __restrict__ heat,
                                 float* __restrict__ next, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n) return;
    int i = y * n + x;
    bool edge = x == 0 || y == 0 || x == n - 1 || y == n - 1;
    next[i] = edge ? plate[i] : 0.25f * (plate[i - 1] + plate[i + 1] + plate[i - n] + plate[i + n] + heat[i]);
}

// Each block's share of the squared distance between a and b.
extern "C" __global__ void distance(const float* __restrict__ a, const float* __restrict__ b,
                                    float* __restrict__ sums, int count) {
    float sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        sum += (a[i] - b[i]) * (a[i] - b[i]);
    store_block_sum(sum, sums);
}
