// build: kmeans.hipfb targets=simulated
// build: kmeans-unannotated.hipfb targets=simulated -D__restrict__=
#include <hip/hip_runtime.h>

// Labels each pixel with the nearest of k colours.
extern "C" __global__ void assign(const uchar4* __restrict__ pixels, const int4* __restrict__ palette,
                                  int* __restrict__ labels, int n, int k) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uchar4 pixel = pixels[i];
    int nearest = 0, least = INT_MAX;
    for (int c = 0; c < k; c++) {
        int r = pixel.x - palette[c].x, g = pixel.y - palette[c].y, b = pixel.z - palette[c].z;
        int distance = r * r + g * g + b * b;
        if (distance < least) least = distance, nearest = c;
    }
    labels[i] = nearest;
}

// Adds each pixel's red, green, blue and 1 to the four totals of its label.
extern "C" __global__ void accumulate(const uchar4* __restrict__ pixels, const int* __restrict__ labels,
                                      unsigned long long* __restrict__ totals, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uchar4 pixel = pixels[i];
    unsigned long long* total = totals + 4 * labels[i];
    atomicAdd(total + 0, pixel.x);
    atomicAdd(total + 1, pixel.y);
    atomicAdd(total + 2, pixel.z);
    atomicAdd(total + 3, 1);
}
