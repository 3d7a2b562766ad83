// clang 19 puts no guard before a 64-bit atomic that may land in private memory.
// build: old.hipfb clang=19
#include "lite.h"

KERNEL add_anywhere(uint64_t* global, uint64_t* out, uint32_t private_lanes) {
    uint64_t own[2] = {100, 100};
    uint64_t* target = private_lanes >> threadIdx.x & 1 ? &own[threadIdx.x & 1] : global;
    __sync_fetch_and_add(target, 5);
    out[threadIdx.x] = own[0] + own[1];
}
