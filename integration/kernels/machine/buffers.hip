// What hand-written kernels use: buffer descriptors, loads into LDS, and skipping vector instructions.
// build: buffers.hipfb targets=simulated
#include "lite.h"

// Lane `i` copies 16 bytes at offset `16 * i + 4`, plus a scalar offset. `records` limits the source or the destination.
template <bool LimitsLoad> LITE_INLINE void copy(int* in, int* out, unsigned records, unsigned offset, unsigned flags) {
    auto limited = __builtin_amdgcn_make_buffer_rsrc(LimitsLoad ? in : out, 0, records, flags);
    unsigned own = 16 * threadIdx.x + 4;
    if (LimitsLoad) {
        ((int4*)out)[threadIdx.x] = __builtin_amdgcn_raw_buffer_load_b128(limited, own, offset, 0);
    } else {
        __builtin_amdgcn_raw_buffer_store_b128(((int4*)in)[threadIdx.x], limited, own, offset, 0);
    }
}

KERNEL load_in_range(int* in, int* out, unsigned records, unsigned offset, unsigned flags) {
    copy<true>(in, out, records, offset, flags);
}

KERNEL store_in_range(int* in, int* out, unsigned records, unsigned offset, unsigned flags) {
    copy<false>(in, out, records, offset, flags);
}

#if defined(__GFX9__) || defined(__GFX10__)
#define IN_LDS __attribute__((address_space(3)))
#define IN_GLOBAL __attribute__((address_space(1)))

// `load` fills part of 512 dwords of LDS that were -1, which are then copied out.
template <class Load> LITE_INLINE void through_lds(int* out, Load load) {
    __shared__ int tile[512];
    for (unsigned i = threadIdx.x; i < 512; i += blockDim.x) tile[i] = -1;
    __syncthreads();
    if (threadIdx.x != 5) load((IN_LDS void*)&tile[16]);
    __syncthreads();
    for (unsigned i = threadIdx.x; i < 512; i += blockDim.x) out[i] = tile[i];
}

KERNEL buffer_to_lds(int* in, int* out, unsigned records, unsigned flags) {
    auto from = __builtin_amdgcn_make_buffer_rsrc(in, 0, records, flags);
    through_lds(out, [=](IN_LDS void* to) {
        __builtin_amdgcn_raw_ptr_buffer_load_lds(from, to, 4, 8 * threadIdx.x, 4, 8, 0);
    });
}

KERNEL bytes_to_lds(char* in, int* out) {
    through_lds(out, [=](IN_LDS void* to) { __builtin_amdgcn_load_to_lds((IN_GLOBAL char*)in + threadIdx.x, to, 1, 0, 0); });
}

#ifdef __gfx950__
KERNEL triples_to_lds(int* in, int* out) {
    through_lds(out, [=](IN_LDS void* to) {
        __builtin_amdgcn_load_to_lds((IN_GLOBAL int*)in + 3 * threadIdx.x, to, 12, 0, 0);
    });
}
#endif
#endif

#ifdef __GFX9__
// Leaves what a vector add, a scalar add and a store did while bit 3 of `bits` said whether to skip vectors.
KERNEL skip_vectors(int* out, unsigned bits) {
    int vector = 10, scalar = 20;
    asm volatile("s_setvskip %[bits], 35\n"
                 "v_add_u32 %[vector], 1, %[vector]\n"
                 "s_add_u32 %[scalar], %[scalar], 1\n"
                 "global_store_dword %[out], %[vector], off offset:8\n"
                 "s_setvskip 0, 0"
                 : [vector] "+v"(vector), [scalar] "+s"(scalar)
                 : [bits] "s"(bits), [out] "v"(out)
                 : "memory", "scc");
    out[0] = vector;
    out[1] = scalar;
}
#endif
