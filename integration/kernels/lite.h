// The common HIP names, for test kernels that avoid the slow HIP headers. Indexes come from the same device library
// calls as in HIP, so the machine code is what users get.
#pragma once
#include <stddef.h>
#include <stdint.h>

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define KERNEL extern "C" __global__ void

#define LITE_INDEX(name, query)                                                     \
    extern "C" __device__ __attribute__((const)) size_t query(unsigned);            \
    struct name##_t {                                                               \
        __device__ static unsigned at_x() { return query(0); }                      \
        __device__ static unsigned at_y() { return query(1); }                      \
        __device__ static unsigned at_z() { return query(2); }                      \
        __declspec(property(get = at_x)) unsigned x;                                \
        __declspec(property(get = at_y)) unsigned y;                                \
        __declspec(property(get = at_z)) unsigned z;                                \
    };                                                                              \
    extern const __device__ __attribute__((weak)) name##_t name;

LITE_INDEX(threadIdx, __ockl_get_local_id)
LITE_INDEX(blockIdx, __ockl_get_group_id)
LITE_INDEX(blockDim, __ockl_get_local_size)
LITE_INDEX(gridDim, __ockl_get_num_groups)

#define LITE_INLINE __device__ __forceinline__

LITE_INLINE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }

LITE_INLINE void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

template <class T> LITE_INLINE T min(T a, T b) { return b < a ? b : a; }
template <class T> LITE_INLINE T max(T a, T b) { return a < b ? b : a; }

#define LITE_ATOMIC(name, builtin)                                                  \
    template <class T, class V> LITE_INLINE T name(T* at, V value) {                \
        return builtin(at, T(value), __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);   \
    }

LITE_ATOMIC(atomicAdd, __hip_atomic_fetch_add)
LITE_ATOMIC(atomicMin, __hip_atomic_fetch_min)
LITE_ATOMIC(atomicMax, __hip_atomic_fetch_max)
LITE_ATOMIC(atomicAnd, __hip_atomic_fetch_and)
LITE_ATOMIC(atomicOr, __hip_atomic_fetch_or)
LITE_ATOMIC(atomicXor, __hip_atomic_fetch_xor)
LITE_ATOMIC(atomicExch, __hip_atomic_exchange)

template <class T> LITE_INLINE T atomicCAS(T* at, T expected, T value) {
    __hip_atomic_compare_exchange_strong(at, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                         __HIP_MEMORY_SCOPE_AGENT);
    return expected;
}

typedef float float2 __attribute__((ext_vector_type(2)));
typedef float float4 __attribute__((ext_vector_type(4)));
typedef int int2 __attribute__((ext_vector_type(2)));
typedef int int4 __attribute__((ext_vector_type(4)));
typedef double double2 __attribute__((ext_vector_type(2)));
