// The kernel that compares blocks of device memory with the host's digests of them. src/engine/digest/hash.rs defines
// the digest, and src/engine/digest/kernel.rs mirrors the arguments.
//
// ROCm before 6.4 loads neither generic targets nor code object v6, so the GPUs that it drives get code of their own.
// The compiler has no generic target for gfx1250.
// build: native.hipfb targets=gfx900,gfx906,gfx908,gfx90a,gfx942,gfx1010,gfx1011,gfx1012,gfx1030,gfx1031,gfx1032,gfx1034,gfx1100,gfx1101,gfx1102,gfx1200,gfx1201 -mcode-object-version=5
// build: generic.hipfb targets=gfx9-generic,gfx9-4-generic,gfx10-1-generic,gfx10-3-generic,gfx11-generic,gfx12-generic,gfx1250,gfx1251 -mcode-object-version=6 -nogpulib
#include "lite.h"

typedef uint32_t Piece __attribute__((ext_vector_type(4)));
typedef uint32_t Digest __attribute__((ext_vector_type(4)));

constexpr uint32_t BLOCK = 4096;
constexpr uint32_t WORKGROUP = 256;
constexpr uint32_t SUMS = 4;
// Sixteen lanes share a block, and read it in rows of 256 adjacent bytes. Each sum's key starts one row further on.
constexpr uint32_t LANES = 16;
constexpr uint32_t ROW = LANES * sizeof(Piece);
constexpr uint32_t ROWS = BLOCK / ROW;

struct Key {
    Piece rows[ROWS + SUMS - 1][LANES];
    uint64_t multipliers[SUMS];
};

enum Verdict : uint8_t { DIFFERENT = 1, EQUAL = 2 };

LITE_INLINE void absorb(uint64_t (&sums)[SUMS], Piece piece, const Key* key, uint32_t row, uint32_t lane) {
#pragma unroll
    for (uint32_t sum = 0; sum < SUMS; sum++) {
        Piece keyed = piece + key->rows[row + sum][lane];
        sums[sum] += uint64_t(keyed.x) * keyed.y;
        sums[sum] += uint64_t(keyed.z) * keyed.w;
    }
}

// Global loads need no alignment, so this is one instruction.
LITE_INLINE Piece load(const uint8_t* at) {
    Piece piece;
    __builtin_memcpy(&piece, at, sizeof piece);
    return piece;
}

// The piece at `offset` of a block that has only `size` bytes, and zeros after them.
LITE_INLINE Piece load_padded(const uint8_t* block, uint32_t offset, uint32_t size) {
    if (offset + sizeof(Piece) <= size) return load(block + offset);
    unsigned __int128 bytes = 0;
#pragma nounroll
    for (uint32_t end = size; end > offset; end--) bytes = bytes << 8 | block[end - 1];
    return __builtin_bit_cast(Piece, bytes);
}

// The value of the lane whose number differs from this one's in the bit DISTANCE.
template <int DISTANCE> LITE_INLINE uint64_t partner(uint64_t value) {
    constexpr int pattern = DISTANCE << 10 | 0x1f;
    uint32_t low = __builtin_amdgcn_ds_swizzle(uint32_t(value), pattern);
    uint32_t high = __builtin_amdgcn_ds_swizzle(uint32_t(value >> 32), pattern);
    return uint64_t(high) << 32 | low;
}

LITE_INLINE uint64_t sum_over_lanes(uint64_t value) {
    value += partner<1>(value);
    value += partner<2>(value);
    value += partner<4>(value);
    return value + partner<8>(value);
}

LITE_INLINE Digest digest_of(const uint8_t* block, uint32_t size, const Key* key, uint32_t lane) {
    uint64_t sums[SUMS] = {};
    if (size == BLOCK) {
#pragma unroll 4
        for (uint32_t row = 0; row < ROWS; row++) {
            absorb(sums, load(block + lane * sizeof(Piece) + row * ROW), key, row, lane);
        }
    } else {
#pragma nounroll
        for (uint32_t row = 0; row < ROWS; row++) {
            absorb(sums, load_padded(block, lane * sizeof(Piece) + row * ROW, size), key, row, lane);
        }
    }
    Digest digest;
#pragma unroll
    for (uint32_t sum = 0; sum < SUMS; sum++) digest[sum] = sum_over_lanes(sums[sum]) * key->multipliers[sum] >> 32;
    return digest;
}

// Compares the blocks that start every `pitch` bytes in `bytes[0..size]` with `expected`, and leaves a copy of
// `expected` in `kept` unless that is null. Verdicts cross the link, so only the first block reports being equal, which
// shows that the kernel ran.
KERNEL __launch_bounds__(WORKGROUP) hipskip_compare(const uint8_t* bytes, uint64_t size, uint64_t pitch, const Key* key,
                                                    const Digest* expected, Digest* kept, Verdict* verdicts) {
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "");
    uint32_t item = __builtin_amdgcn_workgroup_id_x() * WORKGROUP + __builtin_amdgcn_workitem_id_x();
    uint32_t index = item / LANES;
    uint32_t lane = item % LANES;
    uint64_t start = index * pitch;
    if (start >= size) return;

    Digest found = digest_of(bytes + start, min<uint64_t>(size - start, BLOCK), key, lane);
    if (lane != 0) return;

    Digest wanted = expected[index];
    if (kept) kept[index] = wanted;
    if (__builtin_reduce_or(found ^ wanted)) {
        verdicts[index] = DIFFERENT;
    } else if (index == 0) {
        verdicts[index] = EQUAL;
    }
}
