// The kernels of the atomics example. clang 19 is the last that leaves `anywhere` without a guard.
// build: atomics.hipfb clang=19 targets=simulated
#include <hip/hip_runtime.h>

using u64 = unsigned long long;

// The pointer comes from the arguments, so it is global.
extern "C" __global__ void count(u64* total) { atomicAdd(total, 1); }

// Each thread's counter is in global, local or private memory.
extern "C" __global__ void anywhere(u64* results) {
    __shared__ u64 local[64];
    u64 own;
    const unsigned thread = threadIdx.x;
    u64* counter = thread % 3 == 0 ? &results[thread] : thread % 3 == 1 ? &local[thread] : &own;
    // Or the compiler would find a place for `own` in LDS.
    asm volatile("" : "+v"(counter));
    *counter = thread;
    __atomic_fetch_add(counter, 100, __ATOMIC_SEQ_CST);
    results[thread] = *counter;
}

// The kernel rotates the table as it goes, so nothing tells in advance where its atomic lands.
extern "C" __global__ void through_table(u64** table) {
    u64* counter = table[threadIdx.x];
    __syncthreads();
    table[(threadIdx.x + 1) % blockDim.x] = counter;
    atomicAdd(counter, 1);
}

// PCIe carries no atomic or.
extern "C" __global__ void set_flags(unsigned* flags) { atomicOr(flags, 1u << threadIdx.x); }
