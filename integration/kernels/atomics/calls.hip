// Sites inside functions.
// build: calls-19.hipfb clang=19
// build: calls-22.hipfb
// build: calls-19-stripped.hipfb clang=19 -Xoffload-linker --strip-all
#include "lanes.h"

__device__ __attribute__((noinline)) u64 named(u64* cells, u64 operand, u64) { return add_both(cells, operand, 0); }

__device__ u64 pointed_at(u64* cells, u64 operand, u64) { return add_both(cells, operand, 0); }

__device__ u64 (*volatile pointer)(u64*, u64, u64) = pointed_at;

KERNEL direct(Lane* lanes) { in_chosen_space(lanes, named); }

KERNEL indirect(Lane* lanes) { in_chosen_space(lanes, pointer); }
