// Atomics for gfx1250, which tells private addresses by other means. clang guards only the one in `guarded`.
// build: gfx1250.hipfb targets=gfx1250 -nogpulib -include without_library.h -munsafe-fp-atomics
// build: gfx1250-banks.hipfb targets=gfx1250 -nogpulib -include without_library.h -DBANKS
#include "lanes.h"

#define OPERATION(name, T, call)                                        \
    KERNEL name(Lane* lanes) {                                          \
        in_chosen_space(lanes, [](u64* cells, u64 bits, u64 expected) { \
            T* cell = (T*)cells + 1;                                    \
            T operand = as<T>(bits);                                    \
            return __builtin_bit_cast(u64, call);                       \
        });                                                             \
    }

#ifdef BANKS
LITE_INLINE u64 in_another_bank(u64* cell, u64 operand) {
    asm volatile("s_set_vgpr_msb 0x40" ::: "memory");
    return atomicAdd(cell, operand);
}

OPERATION(banked, u64, in_another_bank(cell, operand))
#else
OPERATION(guarded, u64, add(cell, operand))
OPERATION(add_u64, u64, atomicAdd(cell, operand))
OPERATION(min_i64, i64, atomicMin(cell, operand))
OPERATION(max_f64, double, atomicMax(cell, operand))
OPERATION(compare_swap_u64, u64, atomicCAS(cell, expected, operand))

// The address is a scalar base and a scaled offset.
KERNEL indexed(u64* out, int choice) {
    u64 own[4] = {};
    u64 address = (u64)(choice == 0 ? out : own);
    unsigned low = __builtin_amdgcn_readfirstlane(address), high = __builtin_amdgcn_readfirstlane(address >> 32);
    atomicAdd((u64*)((u64)high << 32 | low) + (int)threadIdx.x, 1);
    out[8] = own[choice];
}
#endif
