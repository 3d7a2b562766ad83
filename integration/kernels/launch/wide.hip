// Kernels whose launches the benchmarks time: each has some inputs, one output, a time step and a length.
#include "lite.h"

#define EACH2(F, p) F(p##0) F(p##1)
#define EACH7(F, p) EACH2(F, p) F(p##2) F(p##3) F(p##4) F(p##5) F(p##6)
#define EACH8(F, p) EACH7(F, p) F(p##7)
#define EACH61(F, p) \
    EACH8(F, p##0) EACH8(F, p##1) EACH8(F, p##2) EACH8(F, p##3) EACH8(F, p##4) EACH8(F, p##5) EACH8(F, p##6) \
    EACH2(F, p##7) F(p##72) F(p##73) F(p##74)
#define PARAMETER(name) const float* name,
#define TERM(name) +name[i]
#define STEP(name, EACH)                                                  \
    KERNEL name(EACH(PARAMETER, in) float* out, float dt, unsigned n) {   \
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;               \
        if (i < n) out[i] = dt * (0 EACH(TERM, in));                      \
    }

STEP(step3, EACH2)
STEP(step8, EACH7)
STEP(step62, EACH61)

// Adds to memory that only a table on the device leads to.
KERNEL scatter(float* const* table, const unsigned* which, float value) { table[which[threadIdx.x]][0] += value; }

KERNEL fill_column(float* top, unsigned pitch, float value) { top[size_t(blockIdx.x * blockDim.x + threadIdx.x) * pitch] = value; }
