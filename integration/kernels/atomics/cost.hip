// A loop around one atomic, for the benchmark.
// build: cost-19.hipfb clang=19
// build: cost-22.hipfb
#include "lanes.h"

LITE_INLINE void repeat(u64* cell, unsigned rounds) {
#pragma nounroll
    for (unsigned round = 0; round < rounds; round++) {
        add(cell, round);
        asm volatile("" : "+v"(cell));
    }
}

// Lanes below `private_lanes` use private memory.
LITE_INLINE void anywhere(u64* cells, unsigned rounds, unsigned private_lanes) {
    u64 own = 0;
    repeat(threadIdx.x < private_lanes ? &own : cells + threadIdx.x, rounds);
    if (threadIdx.x < private_lanes) cells[threadIdx.x] += own;
}

KERNEL known(u64* cells, unsigned rounds, unsigned) {
#pragma nounroll
    for (unsigned round = 0; round < rounds; round++) add(cells + threadIdx.x, round);
}

KERNEL unknown(u64* cells, unsigned rounds, unsigned private_lanes) { anywhere(cells, rounds, private_lanes); }

KERNEL crowded(u64* cells, unsigned rounds, unsigned private_lanes) {
    asm volatile("v_mov_b32 v127, 0" ::: "v127");
    anywhere(cells, rounds, private_lanes);
}
