// What a debug build adds to a kernel.
// build: debugging.hipfb targets=gfx942,gfx1100
// build: debugging-O0.hipfb targets=gfx942,gfx1100 -O0
// build: debugging-19-O0.hipfb clang=19 targets=gfx90a -O0
#include <hip/hip_runtime.h>

#include <cassert>

extern "C" __global__ void asserts(const int* in, int* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    assert(in[i] >= 0);
    out[i] = in[i];
}

// The string's length is found at run time, as the distance between two pointers into it.
__device__ __noinline__ void report(const char* what, int i) { printf("%s at %d\n", what, i); }

extern "C" __global__ void prints(const int* in, int* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    if (in[i] == 37) report(i % 2 ? "odd" : "even", i);
    out[i] = in[i];
}
