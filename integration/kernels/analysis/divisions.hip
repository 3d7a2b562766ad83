// Kernels whose indexes have 64 bits or go through several divisions. Their stores are proved only with optimisation.
// build: divisions.hipfb
// build: divisions-19.hipfb clang=19 targets=gfx90a,gfx1100 -O2
#include "lite.h"

#define X (size_t(blockIdx.x) * blockDim.x + threadIdx.x)

KERNEL wide_rows(int* in, int* out, size_t width, size_t height, size_t pitch) {
    size_t i = X;
    if (i < width * height) out[i / width * pitch + i % width] = in[i];
}

KERNEL wide_rows_in_loop(int* in, int* out, long width, long height, long pitch) {
    for (long i = X; i < width * height; i += gridDim.x * blockDim.x) out[i / width * pitch + i % width] = in[i];
}

KERNEL wide_chunks(int* in, int* out, size_t n, size_t chunk) {
    size_t first = blockIdx.x * chunk, end = min(first + chunk, n);
    for (size_t i = first + threadIdx.x; i < end; i += blockDim.x) out[i] = in[i];
}

KERNEL many_remainders(unsigned* in, unsigned* out, unsigned n) {
    unsigned i = X, sum = 0;
    if (i >= n) return;
#pragma unroll
    for (unsigned k = 0; k < 14; k++) sum += in[(i + k) % n];
    out[i] = sum;
}

KERNEL wide_transpose(int* in, int* out, long n, long width) {
    for (long i = int(X); i < n; i += gridDim.x * blockDim.x) out[i % width * (n / width) + i / width] = in[i];
}

KERNEL inner_volume(int* in, int* out, int nx, int ny, int nz) {
    int i = X, wx = nx - 2, wy = ny - 2;
    if (i < wx * wy * (nz - 2)) out[((i / (wx * wy) + 1) * ny + i / wx % wy + 1) * nx + i % wx + 1] = in[i];
}

KERNEL sevenths(int* in, int* out, unsigned n) {
    unsigned i = X;
    if (i < n) out[i % 7 * 100 + i / 7] = in[i];
}

// The division tests the dividend's high dword, which leaves that quotient only one value.
KERNEL shifted_rows(int* out, long shift, long width) { out[(long(X) + shift) / width] = 1; }
