// The kernels of the shim's test programs. None has annotations, so all that is known of them comes from their code.
// build: kernels.hipfb clang=19 targets=gfx942,gfx90a,gfx1100 -munsafe-fp-atomics
#include "lite.h"

#define INDEX int(blockIdx.x * blockDim.x + threadIdx.x)

__device__ int coefficients[1 << 14];

KERNEL blend(int* weights, int* in, int* out, int n) {
    if (INDEX < n) out[INDEX] = weights[INDEX] * in[INDEX] + 1;
}

KERNEL add(int* values, int n, int amount) {
    if (INDEX < n) values[INDEX] += amount;
}

KERNEL fill(int* out, int n, int value) {
    if (INDEX < n) out[INDEX] = value;
}

KERNEL fill_through_table(int** table, int n, int value) {
    if (INDEX < n) table[1][INDEX] = value;
}

// Writes where a loaded index says, so nothing bounds it.
KERNEL scatter(int* out, int* index, int value) { out[*index] = value; }

KERNEL set_coefficient(int at, int value) { coefficients[at] = value; }

KERNEL scale(int* out, int n) {
    if (INDEX < n) out[INDEX] = 2 * coefficients[INDEX];
}

KERNEL wait_for(int* flag) {
    while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) {}
}

KERNEL wait_if(int* flag, int asked) {
    while (asked && !__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) {}
    flag[1]++;
}

// Only the fence makes the plain load see the flag change.
KERNEL wait_by_fence(int* flag) {
    while (!*flag) __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
}

// gfx90a drops this on fine-grained memory.
KERNEL add_float(float* sum) { atomicAdd(sum, 1.0f); }

// The pointer is private in even lanes, where an unchecked 64-bit atomic does nothing.
KERNEL add_anywhere(unsigned long long* out, int slot) {
    unsigned long long own[4] = {1, 1, 1, 1};
    unsigned long long* target = threadIdx.x & 1 ? out : &own[slot];
    asm volatile("" : "+v"(target));
    __atomic_fetch_add(target, (unsigned long long)coefficients[0], __ATOMIC_RELAXED);
    out[1 + threadIdx.x] = own[slot];
}
