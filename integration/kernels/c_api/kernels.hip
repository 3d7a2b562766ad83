// build: kernels.hipfb targets=gfx942,gfx1100
#include "lite.h"

#define INDEX(n)                                     \
    int i = blockIdx.x * blockDim.x + threadIdx.x;   \
    if (i >= n) return

KERNEL assign(const unsigned* x, unsigned* y, unsigned add, int n) {
    INDEX(n);
    y[i] = x[i] + add;
}

KERNEL update(const unsigned* x, unsigned* y, unsigned add, int n) {
    INDEX(n);
    y[i] = 3 * y[i] + x[i] + add;
}

KERNEL assign_odd(const unsigned* x, unsigned* y, unsigned add, int n) {
    INDEX(n);
    if (x[i] & 1) y[i] = x[i] + add;
}

struct Pair {
    const unsigned* x;
    unsigned add;
    int n;
    unsigned* y;
};

KERNEL assign_pair(Pair pair) {
    INDEX(pair.n);
    pair.y[i] = pair.x[i] + pair.add;
}

KERNEL assign_through(unsigned* const* table, unsigned add, int n) {
    INDEX(n);
    table[1][i] = table[0][i] + add;
}
