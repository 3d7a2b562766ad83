// Kernels whose addresses end up somewhere other than where their first term points.
// build: strays.hipfb
// build: strays-19.hipfb clang=19 targets=gfx90a,gfx1100 -O2
#include "lite.h"

#define X int(blockIdx.x * blockDim.x + threadIdx.x)

__device__ int lengths[4096];
__device__ const int squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};

KERNEL variable_at_distance(int* begin, int* end) { lengths[end - begin] = 1; }

// The compiler folds the constant into the variable's address, which then lies in read-only memory.
KERNEL variable_from_afar(long* index, int* out) { out[X] = lengths[index[X] - 2000]; }

KERNEL constant_table(unsigned* index, int* out) { out[X] = squares[index[X] % 8]; }

KERNEL across_if(int* index, char* a, char* b) { a[(b - a) * (index[X] & 1) + index[X]] = 1; }

KERNEL at_length(int* index, int* begin, int* end, int* out) { out[(end - begin) / 3 + index[X]] = 1; }

KERNEL unless_missing(int* index, int* out) {
    if (index[X] != -1) out[index[X]] = 1;
}

KERNEL shifted(int* index, int* a, long distance) { a[distance + index[X]] = 1; }

KERNEL products(int* a, long first) { a[first + X * X] = 1; }

KERNEL linked(uintptr_t* links, int* previous) { reinterpret_cast<int*>(links[0] ^ uintptr_t(previous))[X] = 1; }

KERNEL halves(long* offsets, unsigned high, unsigned unused, unsigned low) {
    reinterpret_cast<char*>(uintptr_t(high) << 32 | low)[offsets[X]] = 1;
}

KERNEL chase(int* index, void** node, int steps) {
    for (int step = 0; step < steps; step++) node = static_cast<void**>(node[index[X]]);
    index[X] = node[0] != nullptr;
}

struct Slice {
    char* start;
    long size;
};

KERNEL offset_beside_pointer(int* index, char* a, Slice out) {
    volatile Slice slices[2];
    for (int at = 0; at < 2; at++) slices[at].start = a, slices[at].size = 8 * at;
    out.start[slices[index[X] & 1].size] = 1;
}

KERNEL shifted_narrow(int* index, int* a, int distance) { a[distance + index[X]] = 1; }

KERNEL batches(int* index, int* a, long stride) { a[stride * (threadIdx.x / 32) + index[X]] = 1; }

KERNEL short_index(unsigned short* index, int* out) { out[index[X]] = 1; }

KERNEL signed_short_index(short* index, int* out) { out[index[X]] = 1; }

KERNEL chosen_then_walked(int* a, int* b, int steps) {
    int* at = (threadIdx.x & 1 ? a : b) + X;
    for (int step = 0; step < steps; step++, at += 64) *at = 1;
}

KERNEL batches_with_header(int* index, int* a, long stride) { a[stride * (threadIdx.x / 32) + 5 + index[X]] = 1; }

KERNEL entry_batches(int** table, long stride) { table[0][stride * (threadIdx.x / 32) + X] = 1; }

KERNEL moved_beside_byte(unsigned char* index, int* a, long distance) {
    a[(index[4 * X] & 1) * distance + index[X + 300]] = 1;
}

KERNEL moved_in_one_arm(int* flags, int* a, long distance) {
    if (flags[blockIdx.x]) a += distance, flags[99] = 0;
    a[threadIdx.x] = 1;
}
