// Kernels that hide their pointers. None uses __restrict__ unless that is its point.
// build: origins.hipfb
// build: origins-19.hipfb clang=19 -O2
// build: origins-O0.hipfb targets=gfx942,gfx1030,gfx1201 -O0
// build: origins-preload.hipfb targets=gfx942 -mllvm -amdgpu-kernarg-preload-count=4
#include "lite.h"

#define X int(blockIdx.x * blockDim.x + threadIdx.x)
#define OUTLINED __device__ __attribute__((noinline))

KERNEL gather(int* index, int* in, int* out, int* unused) { out[index[X]] = in[index[X]]; }

KERNEL byte_offsets(long* offsets, char* out) { out[offsets[X]] = 1; }

KERNEL proved(const int* __restrict__ in, int* __restrict__ out, int* __restrict__ unused) { out[X] = in[X]; }

KERNEL chosen(int* flags, int* a, int* b) { (flags[X] & 1 ? a : b)[flags[X]] = 1; }

KERNEL optional(int* index, int* out, int wanted) {
    int* target = index[X] < wanted ? out : nullptr;
    if (target) target[index[X]] = 1;
}

KERNEL rotating(int* index, int* a, int* b, int rounds) {
    for (int round = 0; round < rounds; round++) {
        a[index[X]] = round;
        int* next = b;
        b = a, a = next;
    }
}

KERNEL walking(int* index, int* in, int* out) {
    int sum = 0;
    for (int *at = in, *end = in + index[X]; at != end; at++) sum += *at;
    out[X] = sum;
}

KERNEL integer(int* index, unsigned long address) { reinterpret_cast<int*>(address)[index[X]] = 1; }

KERNEL aligned(int* index, char* out) { reinterpret_cast<int*>((uintptr_t(out) + 63) & ~uintptr_t(63))[index[X]] = 1; }

OUTLINED int fetch(int* from, int at) { return from[at]; }
OUTLINED void put(int* to, int at, int value) { to[at] = value; }
OUTLINED void put_twice(int* to, int at, int value) { to[at] = 2 * value; }

KERNEL calling(int* index, int* in, int* out) { put(out, index[X], fetch(in, X)); }

KERNEL calling_either(int* index, int* out, int twice) { (twice ? put_twice : put)(out, index[X], 1); }

OUTLINED int descend(int* in, int depth) { return depth > 1 ? descend(in, depth - 1) + descend(in + 1, depth - 2) : *in; }

KERNEL recursive(int* in, int* out, int depth) { out[X] = descend(in, depth); }

template <int depth> OUTLINED void branch_out(volatile int* out) {
    if constexpr (depth > 0) branch_out<depth - 1>(out), branch_out<depth - 1>(out);
    *out = depth;
}

KERNEL call_tree(int* out) { branch_out<20>(out); }

struct Pair {
    int* in;
    int size;
    int* out;
};

KERNEL members(int* index, Pair pair) { pair.out[index[X]] = pair.in[index[X]] + pair.size; }

struct Several {
    int* out[3];
};

KERNEL indexed_member(int* index, Several several) { several.out[index[X] % 3][index[X]] = 1; }

KERNEL private_array(int* index, int* a, int* b) {
    int* volatile targets[2] = {a, b};
    targets[index[X] & 1][X] = 1;
}

KERNEL through_lds(int* in, int* out) {
    __shared__ int* shared;
    if (threadIdx.x == 0) shared = out;
    __syncthreads();
    shared[X] = in[X];
}

KERNEL through_lanes(int* index, int* out) {
    uintptr_t own = uintptr_t(out + index[X]);
    unsigned low = __builtin_amdgcn_ds_bpermute(4, own), high = __builtin_amdgcn_ds_bpermute(4, own >> 32);
    *reinterpret_cast<int*>(uintptr_t(high) << 32 | low) = 1;
}

KERNEL publish(int** table, int* kept) { table[X] = kept + X; }

KERNEL through_table(int** table, int* in) { table[X % 2][in[X]] = 1; }

KERNEL rewrites_table(int** table) {
    table[1] = table[0];
    __threadfence();
    table[X % 2][X] = 1;
}

KERNEL table_plus_offset(char** table, size_t offset) { table[X % 2][offset] = 1; }

KERNEL same_place_in_other(char** table, char* within) { *(table[1] + (within - table[0])) = 1; }

KERNEL scrambled(int* out, unsigned long unit) { *reinterpret_cast<int*>(uintptr_t(out) / unit * unit) = 1; }

__device__ int counts[256];
__constant__ int weights[256];
__device__ int untouched;
__device__ int* stashed;

KERNEL variables(int* index) { counts[X] = weights[index[X] & 255]; }

KERNEL through_variable() { stashed[X] = 1; }

KERNEL poke(int* index, int* out, int shift) { out[index[X] + shift] = 1; }

KERNEL unknown_instruction(int* out) {
    asm volatile(".long 0xffffffff");
    out[X] = 1;
}
