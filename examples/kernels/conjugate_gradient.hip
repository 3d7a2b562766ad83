// build: conjugate_gradient.hipfb targets=simulated
// build: conjugate_gradient-unannotated.hipfb targets=simulated -D__restrict__=
#include <hip/hip_runtime.h>

#include "block_sum.h"

// y = A x, with A in compressed sparse rows.
extern "C" __global__ void multiply(const int* __restrict__ starts, const int* __restrict__ columns,
                                    const double* __restrict__ values, const double* __restrict__ x,
                                    double* __restrict__ y, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) return;
    double sum = 0;
    for (int at = starts[row]; at < starts[row + 1]; at++) sum += values[at] * x[columns[at]];
    y[row] = sum;
}

// Each block's share of the dot product.
extern "C" __global__ void dot(const double* __restrict__ x, const double* __restrict__ y, double* __restrict__ sums,
                               int n) {
    double sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += x[i] * y[i];
    store_block_sum(sum, sums);
}

// y = a x + b y
extern "C" __global__ void combine(double a, const double* __restrict__ x, double b, double* __restrict__ y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + b * y[i];
}
