// The kernels that `hipskip doctor` carries, as code object v5 because older ROCm releases cannot load v6.
// build: doctor.hipfb targets=gfx900,gfx906,gfx908,gfx90a,gfx942,gfx950,gfx1010,gfx1011,gfx1012,gfx1030,gfx1031,gfx1032,gfx1034,gfx1035,gfx1036,gfx1100,gfx1101,gfx1102,gfx1103,gfx1150,gfx1151,gfx1152,gfx1200,gfx1201 -mcode-object-version=5
#include "lite.h"

// Nothing is annotated, so every skip rests on the analysis of the machine code.
KERNEL weigh(unsigned* weights, unsigned* in, unsigned* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = weights[i] * in[i] + 1;
}

// Odd lanes add to counts[0], even ones to their own stack. The compiler does not guard HIP's own atomics.
KERNEL count_anywhere(unsigned long long* counts, int slot) {
    unsigned long long own[4] = {};
    unsigned long long* counter = threadIdx.x & 1 ? counts : &own[slot];
    asm volatile("" : "+v"(counter));
    atomicAdd(counter, 1);
    counts[1 + threadIdx.x] = own[slot];
}
