// What every generated kernel can use.
#include "buffer.h"

struct Pack { int length; int* p; short half; int* q; };
struct Triple { int x, y, z; };

__device__ int variable[4096];
__device__ int* stashed;

__device__ __attribute__((noinline)) void put(int* p, long at, int value) { p[at] = value; }
__device__ __attribute__((noinline)) void put_next(int* p, long at, int value) { p[at + 1] = value; }
__device__ __attribute__((noinline)) int get(const int* p, long at) { return p[at]; }
__device__ __attribute__((noinline)) int* choose(bool first, int* p, int* q) { return first ? p : q; }
__device__ __attribute__((noinline)) void redirect(int** slot, int* p) { *slot = p; }
__device__ __attribute__((noinline)) void bump(int* counter, int by) { *counter += by; }
__device__ __attribute__((noinline)) void put_member(Pack s, int at) { s.q[at] = s.length; }
__device__ __attribute__((noinline)) void descend(int* p, int* q, int depth) {
    if (depth > 0) descend(q, p + 1, depth - 1);
    *p = depth;
}

LITE_INLINE int first_lane(int value) { return __builtin_amdgcn_readfirstlane(value); }
LITE_INLINE int neighbour(int value) { return __builtin_amdgcn_ds_bpermute(0, value); }
LITE_INLINE int* first_lane(int* p) {
    return (int*)((uint64_t)first_lane((int)((uint64_t)p >> 32)) << 32 | (unsigned)first_lane((int)(uint64_t)p));
}
LITE_INLINE int* neighbour(int* p) {
    return (int*)((uint64_t)neighbour((int)((uint64_t)p >> 32)) << 32 | (unsigned)neighbour((int)(uint64_t)p));
}
template <class T> LITE_INLINE T opaque(T value) {
    asm volatile("" : "+v"(value));
    return value;
}
LITE_INLINE int clamp(int value, int low, int high) { return min(max(value, low), high); }

#define GENERATED(name, qualifier)                                                                               \
    KERNEL name(int* qualifier a, int* qualifier b, int* qualifier c, const int* qualifier index, int** table,   \
                Pack s, uint64_t raw, long w, int n, int m, unsigned u, unsigned edge, long distance,   \
                uint64_t tagged)
#define INDEXES                                                                                                  \
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y,   \
        z = blockIdx.z * blockDim.z + threadIdx.z, all = gridDim.x * blockDim.x, k = 0, v = n;                   \
    int *p = a, *q = b;
