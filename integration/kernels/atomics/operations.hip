// Every 64-bit atomic, on memory that each lane picks. clang 22 guards them, and clang 19 does not.
// build: operations-19.hipfb clang=19 -munsafe-fp-atomics
// build: operations-22.hipfb -munsafe-fp-atomics
// build: operations-19-O0.hipfb clang=19 -O0 -DFEW
// build: operations-22-O0.hipfb -O0 -DFEW
#include "lanes.h"

#define OPERATION(name, T, call)                                             \
    KERNEL name(Lane* lanes) {                                               \
        in_chosen_space(lanes, [](u64* cells, u64 bits, u64 expected) {      \
            auto once = [=](T* cell) {                                       \
                T operand = as<T>(bits);                                     \
                return __builtin_bit_cast(u64, call);                        \
            };                                                               \
            once((T*)cells + 1);                                             \
            return once((T*)cells);                                          \
        });                                                                  \
    }
#define FETCH(name, T, builtin) \
    OPERATION(name, T, __scoped_atomic_##builtin(cell, operand, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE))

FETCH(add_u64, u64, fetch_add)
OPERATION(compare_swap_u64, u64, compare_swap(cell, operand, expected))

#ifndef FEW
FETCH(swap_u64, u64, exchange_n)
FETCH(sub_u64, u64, fetch_sub)
FETCH(and_u64, u64, fetch_and)
FETCH(or_u64, u64, fetch_or)
FETCH(xor_u64, u64, fetch_xor)
FETCH(min_u64, u64, fetch_min)
FETCH(max_u64, u64, fetch_max)
FETCH(min_i64, i64, fetch_min)
FETCH(max_i64, i64, fetch_max)
FETCH(add_f64, double, fetch_add)
FETCH(min_f64, double, fetch_min)
FETCH(max_f64, double, fetch_max)
OPERATION(increment_u64, size_t, __builtin_amdgcn_atomic_inc64(cell, operand, __ATOMIC_RELAXED, "agent"))
OPERATION(decrement_u64, size_t, __builtin_amdgcn_atomic_dec64(cell, operand, __ATOMIC_RELAXED, "agent"))
#endif
