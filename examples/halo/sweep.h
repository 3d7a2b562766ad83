#pragma once
#include <hip/hip_runtime.h>

// One step of diffusion in `columns` columns from column `first`, of a strip with `pitch` columns and `height` rows.
// The top and bottom rows keep their values.
extern "C" __global__ void sweep(const float* strip, float* next, int pitch, int height, int first, int columns) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y + 1;
    if (x >= columns || y >= height - 1) return;
    int i = y * pitch + first + x;
    next[i] = 0.25f * (strip[i - 1] + strip[i + 1] + strip[i - pitch] + strip[i + pitch]);
}
