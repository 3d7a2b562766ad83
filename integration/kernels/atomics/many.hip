// A debug build of many kernels. Each has a function of its own with a flat atomic, and a recursive call, which keeps
// the analysis from telling which functions it reaches.
// build: many-100.hipfb targets=gfx942 -O0
// build: many-1000.hipfb targets=gfx942 -O0 -DTHOUSAND
#include "lite.h"

__device__ unsigned depth_of(unsigned n) { return n == 0 ? 0 : depth_of(n / 2) + 1; }

template <int N> __device__ void add_to(unsigned long long* total) { atomicAdd(total, N); }

#define ONE(n) \
    KERNEL count_##n(unsigned long long* totals, unsigned size) { add_to<n>(totals + depth_of(size)); }
#define TEN(n) ONE(n##0) ONE(n##1) ONE(n##2) ONE(n##3) ONE(n##4) ONE(n##5) ONE(n##6) ONE(n##7) ONE(n##8) ONE(n##9)
#define HUNDRED(n) TEN(n##0) TEN(n##1) TEN(n##2) TEN(n##3) TEN(n##4) TEN(n##5) TEN(n##6) TEN(n##7) TEN(n##8) TEN(n##9)

HUNDRED(1)
#ifdef THOUSAND
HUNDRED(2) HUNDRED(3) HUNDRED(4) HUNDRED(5) HUNDRED(6) HUNDRED(7) HUNDRED(8) HUNDRED(9) HUNDRED(10)
#endif
