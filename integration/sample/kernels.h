// A wave on a string, driven at one end. Both versions of the program use these kernels and inputs unchanged.
#pragma once
#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call)                                                           \
    if (hipError_t status = (call); status != hipSuccess) {                   \
        std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(status));   \
        std::exit(1);                                                         \
    }

// Replaces the height before `now` by the height after it. The ends stay where `now` has them.
__global__ void advance(const float* now, const float* stiffness, float* other, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    bool end = i == 0 || i == n - 1;
    other[i] = end ? now[i] : 2 * now[i] - other[i] + stiffness[i] * (now[i - 1] - 2 * now[i] + now[i + 1]);
}

// Raises `peak` to the greatest height, in thousandths.
__global__ void measure(const float* now, int* peak, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicMax(peak, int(1000 * fabsf(now[i])));
}

inline std::vector<float> bump(int n, float base, float height) {
    std::vector<float> values(n);
    for (int i = 0; i < n; i++) values[i] = base + height * std::exp(-std::pow((i - n / 2) / 8.0f, 2.0f));
    return values;
}
