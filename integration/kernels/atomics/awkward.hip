// Sites with no register to spare, with state to preserve, and far from any place for a check.
// build: awkward.hipfb clang=19
// build: awkward-far.hipfb clang=19 -DFAR
// build: awkward-hopeless.hipfb clang=19 -DHOPELESS
#include "lanes.h"

// The last scalar register that a kernel can have.
#ifdef __GFX9__
#define LAST "101"
#else
#define LAST "105"
#endif
LITE_INLINE void name_all_scalars() {
    asm volatile(".set n, 0\n.rept " LAST " + 1\ns_cmp_eq_u32 s[n], 0\n.set n, n + 1\n.endr" ::: "scc", "s99");
}

#ifdef HOPELESS
// A function cannot know which registers its caller will read again.
__device__ __attribute__((noinline)) u64 callee(u64* cells, u64 operand, u64) { return add(cells, operand); }

KERNEL hopeless(Lane* lanes) {
    name_all_scalars();
    in_chosen_space(lanes, callee);
}
#else

// All vector registers are taken, and values in them must survive. Cell 0 gets what two swaps and an add make of it.
KERNEL no_vectors(Lane* lanes) {
    in_chosen_space(lanes, [](u64* cells, u64 operand, u64) {
        unsigned kept[96], sum = 0;
#pragma unroll
        for (unsigned i = 0; i < 96; i++) asm volatile("v_add3_u32 %0, %1, %2, 0" : "=v"(kept[i]) : "v"(threadIdx.x), "s"(i));
        asm volatile("v_mov_b32 v127, 0" ::: "v127", "memory");
        u64 first = compare_swap(cells, 5, cells[0]);
        compare_swap(cells, first, 5);
        u64 old = add_both(cells, operand, 0);
#pragma unroll
        for (unsigned i = 0; i < 96; i++) {
            asm volatile("" : "+v"(kept[i])::"memory");
            sum |= kept[i] - threadIdx.x - i;
        }
        return old + sum;
    });
}

KERNEL no_scalars(Lane* lanes) {
    name_all_scalars();
    in_chosen_space(lanes, add_both);
}

#if defined(__GFX12__)
#define ADD "flat_atomic_add_u64 %0, %3, %4 th:TH_ATOMIC_RETURN\ns_wait_loadcnt_dscnt 0\n"
#elif defined(__GFX11__)
#define ADD "flat_atomic_add_u64 %0, %3, %4 glc\ns_waitcnt 0\n"
#elif defined(__gfx942__)
#define ADD "flat_atomic_add_x2 %0, %3, %4 sc0\ns_waitcnt 0\n"
#else
#define ADD "flat_atomic_add_x2 %0, %3, %4 glc\ns_waitcnt 0\n"
#endif
#ifdef __GFX9__
#define VALUE "a"
#else
#define VALUE "v"
#endif

// Both values of scc, and vcc, live across the site. On gfx9 the values are in accumulation registers.
KERNEL condition_codes(Lane* lanes) {
    in_chosen_space(lanes, [](u64* cells, u64 operand, u64) {
        u64 old;
        unsigned wrong = 0;
#pragma unroll
        for (int set = 1; set >= 0; set--) {
            unsigned scc, vcc;
            asm volatile("s_mov_b32 vcc_lo, 0x1234\ns_cmp_eq_u32 %5, 1\n" ADD "s_cselect_b32 %1, 1, 0\ns_mov_b32 %2, vcc_lo"
                         : "=&" VALUE(old), "=&s"(scc), "=&s"(vcc)
                         : "v"(cells + set), VALUE(operand), "s"(set)
                         : "scc", "vcc", "memory");
            wrong |= (scc ^ set) | (vcc ^ 0x1234);
        }
        return old + wrong;
    });
}

#ifdef FAR
// This lies between the code and the end of the image.
__device__ char ballast[1 << 20];

// No padding is within a branch's reach of these sites.
KERNEL long_kernel(Lane* lanes) {
    asm volatile(".rept 34000\nv_nop\n.endr" ::: "memory");
    in_chosen_space(lanes, add_both);
    asm volatile(".rept 34000\nv_nop\n.endr" ::: "memory");
}
#endif
#endif
