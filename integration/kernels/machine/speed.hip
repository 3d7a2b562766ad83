// The kernels of the simulator's benchmark. Each takes an input, an output and the number of work-items.
// build: speed.hipfb targets=simulated
#include "lite.h"

#define ID (blockIdx.x * blockDim.x + threadIdx.x)
#define GUARDED_ID int i = ID; if (i >= n) return
extern "C" __device__ float __ocml_exp_f32(float), __ocml_log_f32(float);

template <class T> __device__ T orbit(T start) {
    T x = 0, y = 0;
    for (int step = 0; step < 200; step++) {
        T next = x * x - y * y - start * T(0.5);
        y = 2 * x * y + start * T(0.25);
        x = next;
    }
    return x;
}

KERNEL orbit_f32(const float* in, float* out, int n) { GUARDED_ID; out[i] = orbit<float>(in[i]); }
KERNEL orbit_f64(const float* in, float* out, int n) { GUARDED_ID; out[i] = orbit<double>(in[i]); }

KERNEL hash(const unsigned* in, float* out, int n) {
    GUARDED_ID;
    unsigned a = in[i], b = i;
    for (int round = 0; round < 100; round++) {
        a = (a ^ a >> 15) * 0x2c1b3c6d + b;
        b = (b << 7 | b >> 25) ^ a;
    }
    out[i] = b >> 8;
}

KERNEL gravity(const float* in, float* out, int n) {
    GUARDED_ID;
    float x = in[i], y = in[i + 1], pull = 0;
    for (int other = 0; other < 128; other++) {
        float dx = in[2 * other] - x, dy = in[2 * other + 1] - y, square = dx * dx + dy * dy + 0.01f;
        pull += dx / (square * __builtin_sqrtf(square));
    }
    out[i] = pull;
}

KERNEL softplus(const float* in, float* out, int n) {
    GUARDED_ID;
    float sum = 0;
    for (int step = 0; step < 32; step++) sum += __ocml_log_f32(1 + __ocml_exp_f32(in[i] * step / 8));
    out[i] = sum;
}

// The square of a 256 x 256 matrix, in tiles of 16 x 16.
KERNEL matrix_product(const float* in, float* out, int) {
    __shared__ float left[16][16], right[16][16];
    int x = threadIdx.x % 16, y = threadIdx.x / 16, row = blockIdx.x / 16 * 16 + y, column = blockIdx.x % 16 * 16 + x;
    float sum = 0;
    for (int tile = 0; tile < 256; tile += 16) {
        left[y][x] = in[row * 256 + tile + x];
        right[y][x] = in[(tile + y) * 256 + column];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    out[row * 256 + column] = sum;
}

KERNEL saxpy(const float* in, float* out, int n) { GUARDED_ID; out[i] += 3 * in[i]; }
KERNEL scale_float4(const float4* in, float4* out, int n) { GUARDED_ID; out[i] = 3 * in[i]; }

KERNEL stencil(const float* in, float* out, int n) {
    GUARDED_ID;
    out[i] = 0.25f * (in[i] + in[i + 1023] + in[i + 1025] + in[i + 2048]);
}

KERNEL transpose(const float* in, float* out, int n) { GUARDED_ID; out[i] = in[i % 1000 * 1000 + i / 1000]; }
KERNEL histogram(const float* in, unsigned* out, int n) { GUARDED_ID; atomicAdd(&out[int(in[i] * 256)], 1); }
