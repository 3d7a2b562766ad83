// Kernels for the tests of the simulated runtime and the stand-in.
// build: tiny.hipfb targets=gfx942,gfx1100
#include "lite.h"

__attribute__((device)) int base = 100;
__attribute__((managed)) int total = 7;

KERNEL add(int* value, int amount) { *value += amount; }
KERNEL accumulate() { total += base; }
