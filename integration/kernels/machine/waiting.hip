// Kernels whose waves depend on each other, and kernels that fail.
// build: waiting.hipfb targets=simulated
#include "lite.h"

#define ID (blockIdx.x * blockDim.x + threadIdx.x)
extern "C" __device__ void __ockl_grid_sync();

// Each workgroup waits for the one after it.
KERNEL chain(volatile unsigned* links) {
    if (threadIdx.x) return;
    while (!links[blockIdx.x + 1]) {}
    links[blockIdx.x] = links[blockIdx.x + 1] + 1;
}

// One work-item polls for its whole workgroup, until all have arrived.
KERNEL meet(unsigned* arrived) {
    __shared__ unsigned seen;
    if (threadIdx.x == 0) atomicAdd(arrived, 1);
    do {
        __syncthreads();
        if (threadIdx.x == 0) seen = *(volatile unsigned*)arrived;
        __syncthreads();
    } while (seen < gridDim.x);
}

KERNEL wait_for_last_wave(unsigned* out) {
    __shared__ volatile unsigned flag;
    if (threadIdx.x == 0) flag = 0;
    __syncthreads();
    if (threadIdx.x == blockDim.x - 1) flag = 42;
    if (threadIdx.x < 64) {
        while (!flag) {}
        out[threadIdx.x] = flag;
    }
}

KERNEL rotate(unsigned* values, unsigned rounds) {
    for (unsigned round = 0; round < rounds; round++) {
        unsigned next = values[(ID + blockDim.x) % (gridDim.x * blockDim.x)];
        __ockl_grid_sync();
        values[ID] = next;
        __ockl_grid_sync();
    }
}

KERNEL deadlock() {
    __shared__ volatile unsigned flag;
    if (threadIdx.x < 64) {
        __syncthreads();
        flag = 1;
    } else {
        while (flag != 1) {}
    }
}

KERNEL runaway(unsigned* out, unsigned step) {
    for (unsigned x = 1; x; x += step) asm volatile("" : "+v"(x));
    *out = 1;
}

__constant__ unsigned setting = 5;

KERNEL poke(unsigned* at) { *at = 1; }
KERNEL peek(const unsigned* at, unsigned* out) { out[ID] = at[ID]; }
KERNEL jump(void (*function)()) { function(); }
KERNEL trap() { __builtin_trap(); }
KERNEL unknown() { asm volatile(".long 0xffffffff, 0xffffffff"); }

// `work` stretches the kernel, so that threads are worth starting.
__device__ unsigned churn(unsigned x, unsigned work) {
    for (unsigned i = 0; i < work; i++) x = x * 1664525 + 1013904223 + i;
    return x;
}

KERNEL independent(unsigned* values, unsigned work) { values[ID] = churn(values[ID], work); }

// From workgroup `first` on, each reads what the one before it wrote, with nothing to order them.
KERNEL racy(unsigned* values, unsigned work, unsigned first) {
    values[ID] = churn(values[ID] + (blockIdx.x >= first ? values[ID - blockDim.x] : 0), work);
}

KERNEL float_sum(float* sum, unsigned work) { atomicAdd(sum, float(churn(ID, work))); }
KERNEL tickets(unsigned* next, unsigned* out, unsigned work) { out[ID] = churn(atomicAdd(next, 1), work); }

KERNEL atomic_or(unsigned* at) { atomicOr(at, 1u << threadIdx.x); }
KERNEL count_in_bytes(unsigned char* counts, unsigned size) { atomicAdd(counts + ID % size, 1); }

KERNEL private_atomic(unsigned long* out, int slot) {
    unsigned long own[4] = {1, 1, 1, 1};
    unsigned long* target = &own[slot];
    asm volatile("" : "+v"(target));
    __hip_atomic_fetch_add(target, 5, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    out[ID] = own[slot];
}
