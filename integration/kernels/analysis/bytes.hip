// Kernels whose bytes the analysis has to bound or prove. None uses __restrict__.
// build: bytes.hipfb
// build: bytes-gfx1250.hipfb targets=gfx1250 -nogpulib -include without_library.h
// build: bytes-19.hipfb clang=19
// build: bytes-O0.hipfb clang=19 targets=gfx90a,gfx1100 -O0
#include "lite.h"

#define X int(blockIdx.x * blockDim.x + threadIdx.x)
#define Y int(blockIdx.y * blockDim.y + threadIdx.y)
#define Z int(blockIdx.z * blockDim.z + threadIdx.z)
#define STRIDE (gridDim.x * blockDim.x)

KERNEL guarded(int* in, int* out, int n, int step) {
    int i = X;
    if (i < n) out[i] = in[i] + step;
}

KERNEL early_return(int* in, int* out, unsigned n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    out[i] = in[i];
}

KERNEL unguarded(int* in, int* out) { out[X] = in[X + 3]; }

KERNEL grid_stride(int* in, int* out, int n) {
    for (int i = X; i < n; i += STRIDE) out[i] = in[i] % 1009;
}

KERNEL grid_stride_wide(double* in, double* out, size_t n) {
    for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += size_t(gridDim.x) * blockDim.x) out[i] = in[i];
}

KERNEL grid_stride_mixed(int* in, int* out, size_t n) {
    for (unsigned i = X; i < n; i += STRIDE) out[i] = in[i];
}

KERNEL grid_stride_2d(int* in, int* out, int w, int h) {
    for (int y = Y; y < h; y += gridDim.y * blockDim.y)
        for (int x = X; x < w; x += STRIDE) out[y * w + x] = in[y * w + x];
}

KERNEL interior(float* in, float* out, int w, int h) {
    int x = X, y = Y;
    if (x > 0 && y > 0 && x < w - 1 && y < h - 1)
        out[y * w + x] = in[y * w + x - 1] + in[y * w + x + 1] + in[(y - 1) * w + x] + in[(y + 1) * w + x];
}

KERNEL volume(float* in, float* out, int w, int h, int d) {
    int x = X + 1, y = Y + 1, z = Z + 1;
    if (x >= w - 1 || y >= h - 1 || z >= d - 1) return;
    size_t at = (size_t(z) * h + y) * w + x;
    out[at] = in[at - 1] + in[at + w] + in[at - w * h];
}

KERNEL with_border(float* in, float* out, int w, int h) {
    int x = X, y = Y;
    if (x >= w || y >= h) return;
    if (x == 0 || y == 0 || x == w - 1 || y == h - 1) out[y * w + x] = 0;
    else out[y * w + x] = in[y * w + x - w] + in[y * w + x + w];
}

KERNEL flat_interior(float* in, float* out, int w, int h) {
    int i = X, y = i / w, x = i % w;
    if (x > 0 && y > 0 && x < w - 1 && y < h - 1) out[i] = in[i - w] + in[i + w];
}

KERNEL by_constant(int* in, int* out, int n) {
    int i = X;
    if (i < n) out[i] = in[i / 7 * 3 + i % 3];
}

KERNEL transpose(float* in, float* out, int w, int h) {
    int x = X, y = Y;
    if (x < w && y < h) out[x * h + y] = in[y * w + x];
}

KERNEL clamped(float* in, float* out, int n) {
    int i = X;
    if (i < n) out[i] = in[max(i - 2, 0)] + in[min(i + 2, n - 1)];
}

KERNEL reversed(int* in, int* out, int n) {
    int i = X;
    if (i < n) out[n - 1 - i] = in[i];
}

KERNEL vectors(float4* in, float4* out, int n) {
    int i = X;
    if (i < n) out[i] = in[i] * 2;
}

KERNEL bytes(char* in, char* out, int n) {
    int i = X;
    if (i < n) out[i] = in[i] + 1;
}

KERNEL four_each(int* in, int* out, int n) {
    int first = X * 4;
    for (int k = 0; k < 4; k++)
        if (first + k < n) out[first + k] = in[first + k];
}

KERNEL four_apart(int* in, int* out, int n) {
    int first = blockIdx.x * blockDim.x * 4 + threadIdx.x;
    for (int k = 0; k < 4; k++) {
        int i = first + k * blockDim.x;
        if (i < n) out[i] = in[i];
    }
}

KERNEL chunks(int* in, int* out, int n) {
    int size = (n + gridDim.x - 1) / gridDim.x, first = blockIdx.x * size, end = min(first + size, n);
    for (int i = first + threadIdx.x; i < end; i += blockDim.x) out[i] = in[i];
}

KERNEL rows(int* in, int* out, int n, int width) {
    int i = X;
    if (i >= n) return;
    for (int j = 0; j < width; j++) out[i * width + j] = in[i * width + j];
}

KERNEL row_per_block(int* in, int* out, int width) {
    for (int j = threadIdx.x; j < width; j += blockDim.x) out[blockIdx.x * width + j] = in[j];
}

KERNEL downwards(int* in, int* out, int n, int depth) {
    int i = X;
    if (i >= n) return;
    for (int j = depth - 1; j >= 0; j--) out[j * n + i] = in[j];
}

KERNEL unrolled(int* in, int* out, int n, int width) {
    int i = X;
    if (i >= n) return;
#pragma unroll 4
    for (int j = 0; j < width; j++) out[i * width + j] = in[j];
}

KERNEL product(float* a, float* b, float* c, int m, int n, int k) {
    int x = X, y = Y;
    if (x >= n || y >= m) return;
    float sum = 0;
    for (int i = 0; i < k; i++) sum += a[y * k + i] * b[i * n + x];
    c[y * n + x] = sum;
}

KERNEL nearest(float* points, float* centres, int* owner, int* counts, int n, int k, int d) {
    int i = X;
    if (i >= n) return;
    float best = 1e30;
    int choice = 0;
    for (int c = 0; c < k; c++) {
        float distance = 0;
        for (int j = 0; j < d; j++) distance += (points[i * d + j] - centres[c * d + j]) * (points[i * d + j] - centres[c * d + j]);
        if (distance < best) best = distance, choice = c;
    }
    owner[i] = choice;
    atomicAdd(&counts[choice], 1);
}

KERNEL sparse(int* starts, int* columns, float* x, float* y, int n) {
    int row = X;
    if (row >= n) return;
    float sum = 0;
    for (int j = starts[row]; j < starts[row + 1]; j++) sum += x[columns[j]];
    y[row] = sum;
}

KERNEL group_per_row(float* in, float* out, int n) {
    int row = X / 32, lane = threadIdx.x % 32;
    if (row >= n) return;
    float value = in[row * 32 + lane];
    if (lane == 0) out[row] = value;
}

KERNEL reduce(float* in, float* partial, int n) {
    __shared__ float sums[64];
    float own = 0;
    for (int i = X; i < n; i += STRIDE) own += in[i];
    sums[threadIdx.x] = own;
    __syncthreads();
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
        __syncthreads();
    }
    if (threadIdx.x == 0) partial[blockIdx.x] = sums[0];
}

KERNEL histogram(unsigned char* in, int* bins, int n) {
    for (int i = X; i < n; i += STRIDE) atomicAdd(&bins[in[i]], 1);
}

KERNEL masked(int* in, int* out, int n) {
    if (X < n) out[in[X] & 63] = 1;
}

KERNEL limited(int* in, int* out, int n, int size) {
    if (X < n) out[min(max(in[X] - 100, 0), size - 1)] = 1;
}

KERNEL tested(int* in, int* out, int n, int size) {
    if (X >= n) return;
    int at = in[X] - 100;
    if (at >= 0 && at < size) out[at] = 1;
}

KERNEL either_way(int* in, int* out, int n) {
    int i = X;
    if (i >= n) return;
    if (in[i] & 1) out[i] = in[i] / 3;
    else out[i] = in[0];
}

KERNEL sometimes(int* in, int* out, int n) {
    int i = X;
    if (i < n && in[i] > 100) out[i] = 1;
}

KERNEL every_third(int* out, int n) {
    int i = X;
    if (i < n && i % 3 == 1) out[i] = 1;
}

KERNEL until_found(int* in, int* out, int n) {
    for (int i = X; i < n; i += STRIDE) {
        if (in[i] > 200) break;
        out[i] = 1;
    }
}

KERNEL slices(float* arena, int from, int to, int n) {
    int i = X;
    if (i < n) arena[to + i] = arena[from + i];
}

KERNEL swapped(int* a, int* b, int n, int step) {
    int *in = step & 1 ? b : a, *out = step & 1 ? a : b;
    if (X < n) out[X] = in[X];
}

KERNEL wrapping(char* out, unsigned first, unsigned n) {
    unsigned i = first + X;
    if (i < n) out[i] = 1;
}

template <class Body> __device__ void for_each(int n, Body body) {
    if (X < n) body(X);
}

struct Arrays {
    int n;
    int *in, *out;
};

KERNEL captured(Arrays arrays) {
    for_each(arrays.n, [=](int i) { arrays.out[i] = arrays.in[i]; });
}
