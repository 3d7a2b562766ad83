// One atomic in each kernel, for classification and for the check at launch.
// build: sites.hipfb clang=19 -munsafe-fp-atomics
#include "lanes.h"

__device__ u64 total;

KERNEL through_argument(u64* counter) { add(counter, threadIdx.x); }

KERNEL through_variable() { add(&total, threadIdx.x); }

KERNEL in_lds(u64* out) {
    __shared__ u64 cells[64];
    out[threadIdx.x] = add(&cells[threadIdx.x], 1);
}

KERNEL through_table(u64** table) { add(table[threadIdx.x], 1); }

// It has a stack, but no private address becomes a flat one.
KERNEL with_stack(u64** table, unsigned index) {
    u64 stack[100];
    for (unsigned i = 0; i < 100; i++) stack[(i + index) % 100] = i;
    add(table[threadIdx.x], stack[threadIdx.x]);
}

KERNEL narrow(Lane* lanes) {
    in_chosen_space(lanes, [](u64* cells, u64 operand, u64) -> u64 { return atomicAdd((unsigned*)cells, operand); });
}

// A private address exists, and the atomic's comes from the arguments.
KERNEL beside_private(u64* counter, u64** escape) {
    u64 own = 0;
    escape[threadIdx.x] = &own;
    asm volatile("" ::: "memory");
    add(counter + threadIdx.x, own);
}

KERNEL or_bits(int, unsigned* bits) { atomicOr(bits + threadIdx.x, 4); }

KERNEL add_floats(int, float* sums) { atomicAdd(sums + threadIdx.x, 1); }

KERNEL add_integers(int, unsigned* sums) { atomicAdd(sums + threadIdx.x, 1); }

// The kernel writes the table, so no launch can resolve it.
KERNEL through_changing_table(u64* volatile* table) {
    table[threadIdx.x] = table[threadIdx.x];
    add(table[threadIdx.x], 1);
}

// The compiler loses sight of where the pointer comes from.
KERNEL flat_argument(u64* counter, u64** escape) {
    u64 own = 0;
    escape[threadIdx.x] = &own;
    counter += threadIdx.x;
    asm volatile("" : "+v"(counter)::"memory");
    add(counter, own);
}
