// Kernels that change a local variable through a flat pointer.
// build: locals.hipfb
// build: locals-gfx1250.hipfb targets=gfx1250 -nogpulib -include without_library.h
// build: locals-19.hipfb clang=19 targets=gfx90a,gfx1100 -O2
// build: locals-O0.hipfb targets=gfx1201 -O0
#include "lite.h"

#define T int(threadIdx.x)

// Too many pointers for registers.
#define TABLE       \
    int* table[40]; \
    for (int i = 0; i < 40; i++) table[i] = other + i

#define STORE_THROUGH(pointer) \
    at = 0;                    \
    __syncthreads();           \
    *(pointer) = 100;          \
    out[at + T] = 1

KERNEL listed_by_wave(int* out, int* other, int* index, int n, int k) {
    int at;
    TABLE;
    if (n) table[k] = &at;
    STORE_THROUGH(table[0]);
}

KERNEL listed_by_lane(int* out, int* other, int* index, int n, int k) {
    int at;
    TABLE;
    if (T < 20) table[T] = &at;
    STORE_THROUGH(table[0]);
}

KERNEL listed_in_loop(int* out, int* other, int* index, int n, int k) {
    int at;
    TABLE;
    for (int i = 0; i < n; i++) table[index[i] % 40] = &at;
    STORE_THROUGH(table[0]);
}

KERNEL shifted(int* out, int* other, int* index, int n, int k) {
    int at;
    volatile unsigned long word = (unsigned long)&at >> 2;
    STORE_THROUGH((int*)(word << 2));
}

KERNEL rounded_up(int* out, int* other, int* index, int n, int k) {
    int at;
    STORE_THROUGH((int*)(((unsigned long)&at + n - 1) / n * n));
}

__device__ __attribute__((noinline)) void count(unsigned long address) {
    __hip_atomic_fetch_add((unsigned long*)address, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

KERNEL count_listed(unsigned long* out, int* other, int n, int k) {
    unsigned long total = 0;
    TABLE;
    if (n) table[k] = (int*)&total;
    __syncthreads();
    count((unsigned long)table[0]);
    out[T] = total;
}

KERNEL count_at_distance(unsigned long* out, unsigned long* other, int k) {
    unsigned long total = 0, base = (unsigned long)other;
    count(base + ((unsigned long)&total - base) * (k & 1));
    out[T] = total;
}

KERNEL count_masked(unsigned long* out, unsigned long* other, unsigned long mask) {
    unsigned long total = 0, base = (unsigned long)other;
    count(base ^ (((unsigned long)&total ^ base) & mask));
    out[T] = total;
}
