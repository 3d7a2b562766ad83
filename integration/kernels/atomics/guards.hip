// Tests of the address that guard an atomic, and some that only look as if they did.
// build: guards.hipfb
#include "lanes.h"

LITE_INLINE u64* anywhere(u64** table, unsigned index) {
    u64 own;
    table[64] = &own;
    asm volatile("" ::: "memory");
    return table[index];
}

// HIP's own atomics never get the compiler's guard.
LITE_INLINE void unguarded_add(u64* cell) { atomicAdd(cell, threadIdx.x); }

KERNEL uniform_address(u64** table) {
    u64 bits = (u64)anywhere(table, 0);
    u64 low = (unsigned)__builtin_amdgcn_readfirstlane(bits), high = (unsigned)__builtin_amdgcn_readfirstlane(bits >> 32);
    add((u64*)(high << 32 | low), threadIdx.x);
}

KERNEL tests_another_address(u64** table) {
    u64* cell = anywhere(table, threadIdx.x);
    if (!__builtin_amdgcn_is_private(table[threadIdx.x + 1])) unguarded_add(cell);
}

KERNEL tests_for_lds(u64** table) {
    u64* cell = anywhere(table, threadIdx.x);
    if (!__builtin_amdgcn_is_shared(cell)) unguarded_add(cell);
}

KERNEL inverted(u64** table) {
    u64* cell = anywhere(table, threadIdx.x);
    if (__builtin_amdgcn_is_private(cell)) unguarded_add(cell);
}

KERNEL test_has_ended(u64** table) {
    u64* cell = anywhere(table, threadIdx.x);
    if (!__builtin_amdgcn_is_private(cell)) *cell = 0;
    unguarded_add(cell);
}

KERNEL address_changes(u64** table, unsigned rounds) {
    u64* cell = anywhere(table, threadIdx.x);
    if (__builtin_amdgcn_is_private(cell)) return;
#pragma nounroll
    for (unsigned round = 0; round < rounds; round++) {
        unguarded_add(cell);
        cell = table[round + threadIdx.x];
    }
}
