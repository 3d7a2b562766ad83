// Kernels whose names say whether they can wait for the host. They use HIP's own atomics, assert and printf.
// build: waits.hipfb
// build: waits-19.hipfb clang=19
#include <hip/hip_runtime.h>

#include <cassert>

#define KERNEL extern "C" __global__ void
#define EACH(i, n) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x)

__device__ __attribute__((noinline)) int look(int* flag) {
    return __hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM);
}

KERNEL waits_atomic_load(int* flag) {
    while (!__hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM));
}
KERNEL waits_volatile(volatile int* flags) { while (!flags[threadIdx.x]); }
KERNEL waits_through_call(int* flag) { while (!look(flag)); }
KERNEL waits_through_table(volatile int** flags) { while (!*flags[blockIdx.x]); }
KERNEL waits_adding_nothing(int* flag, int zero) { while (!atomicAdd(flag, zero)); }
KERNEL waits_for_lock(int* lock) { while (atomicCAS(lock, 0, 1) != 0); }
KERNEL waits_swapping_back(int* flag) {
    for (int seen = 0; seen != 7;) seen = atomicCAS(flag, seen, seen);
}
KERNEL waits_for_change(int* flag) {
    for (int before, seen = 0; before = seen, seen = atomicCAS(flag, seen, seen), seen == before;);
}
KERNEL waits_with_fence(int* flag) { while (!*flag) __threadfence_system(); }
KERNEL waits_with_time_out(volatile int* flag, int tries) {
    for (int i = 0; i < tries && !*flag; i++);
}
KERNEL waits_counting_down(volatile int* flag) {
    for (int left = 10; left > 0;) left -= *flag;
}
KERNEL waits_as_a_group(volatile int* flag) {
    __shared__ int go;
    do {
        __syncthreads();
        if (threadIdx.x == 0) go = *flag;
        __syncthreads();
    } while (!go);
}
KERNEL waits_in_each_round(volatile int* turn, int* out, int rounds) {
    for (int round = 0; round < rounds; round++) {
        while (*turn != round);
        out[round] = round;
    }
}

KERNEL ends_plainly(const int* next, int* out) {
    for (int at = threadIdx.x; at >= 0; at = next[at]) out[at]++;
}
KERNEL ends_after_signal(int* flag, int* out, int n) {
    EACH(i, n) out[i] = i;
    __hip_atomic_store(flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}
KERNEL ends_compacting(const int* in, int* out, int* count, int n) {
    EACH(i, n) if (in[i]) out[atomicAdd(count, 1)] = in[i];
}
KERNEL ends_adding_floats(const float* in, float* sum, int n) { EACH(i, n) atomicAdd(sum, in[i]); }
KERNEL ends_adding_doubles(const double* in, double* sum, int n) { EACH(i, n) atomicAdd(sum, in[i]); }
KERNEL ends_with_least_float(const float* in, float* least) { atomicMin(least, in[threadIdx.x]); }
KERNEL ends_multiplying(int* product, int factor) {
    int assumed, old = *product;
    do {
        assumed = old;
        old = atomicCAS(product, assumed, assumed * factor);
    } while (old != assumed);
}
KERNEL ends_summing_volatile(volatile int* in, int* sum, int n) { EACH(i, n) *sum += in[i]; }
KERNEL ends_tiling(const int* in, int* out, int tiles) {
    __shared__ int tile[64];
    for (int t = 0; t < tiles; t++) {
        tile[threadIdx.x] = in[64 * t + threadIdx.x];
        __syncthreads();
        out[threadIdx.x] += tile[63 - threadIdx.x];
        __syncthreads();
    }
}
KERNEL ends_asserting(const int* in) { assert(in[threadIdx.x] > 0); }
KERNEL ends_printing(const int* in) { printf("%d\n", in[threadIdx.x]); }
