// How generated kernels divide their work: among the lanes of a wave, the waves of a workgroup, and tiles.
#include "buffer.h"

#if defined(__GFX9__)
constexpr int WAVE = 64;
#define SAVE_AND_SET_EXEC "s_or_saveexec_b64 %0, -1\n"
#define RESTORE_EXEC "s_mov_b64 exec, %0\n"
using Mask = uint64_t;
#else
constexpr int WAVE = 32;
#define SAVE_AND_SET_EXEC "s_or_saveexec_b32 %0, -1\n"
#define RESTORE_EXEC "s_mov_b32 exec_lo, %0\n"
using Mask = uint32_t;
#endif

#if defined(__GFX12__) || defined(__GFX11__)
#define STORE "global_store_b32"
#else
#define STORE "global_store_dword"
#endif

LITE_INLINE int first_of_wave() { return __builtin_amdgcn_readfirstlane(threadIdx.x) & -WAVE; }

// The work-item's x, put together from the number of its wave and of its lane.
LITE_INLINE int item() { return first_of_wave() | threadIdx.x % WAVE; }

template <bool BUFFER> LITE_INLINE void copy_if(bool wanted, const int* in, int* out, int index) {
    if (BUFFER) {
        int offset = wanted ? 4 * index : 1 << 31;
        buffer_store(out, 0x7ffffffe, offset, 0, buffer_load(in, 0x7ffffffe, offset, 0));
    } else if (wanted) {
        out[index] = in[index];
    }
}

// Each workgroup of 128 copies 1,024 elements. Bit 9 of the index lies between the work-item's and the workgroup's.
template <bool BUFFER> LITE_INLINE void copy_blocks(const int* in, int* out, int n) {
    int first = blockIdx.x << 10 | (item() & 127) << 2;
#pragma unroll
    for (int part = 0; part < 8; part++) {
        int index = first | (part & 4) << 7 | part % 4;
        copy_if<BUFFER>(index < n, in, out, index);
    }
}
KERNEL global_blocks(int* in, int* out, int n) { copy_blocks<false>(in, out, n); }
KERNEL buffer_blocks(int* in, int* out, int n) { copy_blocks<true>(in, out, n); }

// Each workgroup of 128 copies 32 columns of a square matrix, four rows at a time.
template <bool BUFFER> LITE_INLINE void copy_columns(const int* in, int* out, int n) {
    int column = 32 * blockIdx.x + threadIdx.x % 32;
#pragma nounroll
    for (int top = 0; top < n; top += 4) {
        int row = top + item() / 32;
        copy_if<BUFFER>(row < n && column < n, in, out, row * n + column);
    }
}
KERNEL global_columns(int* in, int* out, int n) { copy_columns<false>(in, out, n); }
KERNEL buffer_columns(int* in, int* out, int n) { copy_columns<true>(in, out, n); }

// Where a wave holds parts of two rows, its first lane says nothing of the others' x.
KERNEL by_wave(int* out) { out[256 * threadIdx.y + item()] = 1; }

// The first active lane need not be the wave's first.
KERNEL by_first_active(int* out, int from) {
    if (int(threadIdx.x) >= from) out[__builtin_amdgcn_readfirstlane(threadIdx.x)] = 1;
}

// All lanes store, also those that hold no work-item.
KERNEL all_lanes(int* out) {
    Mask saved;
    int offset;
    asm volatile(SAVE_AND_SET_EXEC
                 "v_lshlrev_b32 %1, 2, %2\n"
                 STORE " %1, %1, %3\n"
                 RESTORE_EXEC
                 : "=&s"(saved), "=&v"(offset)
                 : "v"(threadIdx.x), "s"(out)
                 : "memory", "scc");
}

// Workgroups take the tiles in bands of four rows, column by column. The last band has fewer rows, and the host gives
// the reciprocal of their number.
KERNEL banded(int* out, unsigned columns, unsigned whole_bands, unsigned last_rows, unsigned last_reciprocal) {
    unsigned band = blockIdx.y / 4;
    unsigned place = blockIdx.y % 4 * columns + blockIdx.x;
    unsigned rows = band < whole_bands ? 4 : last_rows;
    unsigned reciprocal = band < whole_bands ? (1u << 29) + 1 : last_reciprocal;
    unsigned column = uint64_t(place) * reciprocal >> 31;
    unsigned row = 4 * band + place - column * rows;
    buffer_store(out + uint64_t(row) * columns * 64, 0x7ffffffe, 4 * (64 * column + threadIdx.x), 0, 1);
}
