// The frame of a test kernel: each lane picks global, local or private memory, and updates two cells there.
#pragma once
#include "lite.h"

typedef unsigned long long u64;
typedef long long i64;

struct Lane {
    u64 space;  // 0 global, 1 local, 2 private
    u64 operand;
    u64 expected;
    u64 returned;
    u64 cells[2];
};

// `update` returns what an atomic found in cell 0, and drops what another found in cell 1.
template <class Update> LITE_INLINE void in_chosen_space(Lane* lanes, Update update) {
    __shared__ u64 local[128][2];
    u64 own[2];
    Lane& lane = lanes[threadIdx.x];
    u64* cells = lane.space == 0 ? lane.cells : lane.space == 1 ? local[threadIdx.x] : own;
    asm volatile("" : "+v"(cells)::"memory");
    cells[0] = lane.cells[0];
    cells[1] = lane.cells[1];
    // Some lanes sit out, so the execution mask is not full.
    if (threadIdx.x % 7 != 3) lane.returned = update(cells, lane.operand, lane.expected);
    asm volatile("" ::: "memory");
    lane.cells[0] = cells[0];
    lane.cells[1] = cells[1];
}

template <class T> LITE_INLINE T as(u64 bits) { return __builtin_bit_cast(T, bits); }

LITE_INLINE u64 add(u64* cell, u64 operand) { return __atomic_fetch_add(cell, operand, __ATOMIC_RELAXED); }

LITE_INLINE u64 add_both(u64* cells, u64 operand, u64) {
    add(cells + 1, operand);
    return add(cells, operand);
}

LITE_INLINE u64 compare_swap(u64* cell, u64 operand, u64 expected) {
    __atomic_compare_exchange_n(cell, &expected, operand, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
}
