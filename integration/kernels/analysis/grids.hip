// gfx12 packs a workgroup's y and z into one register.
#include "lite.h"

KERNEL by_row(char* out) { out[blockIdx.y] = 1; }
