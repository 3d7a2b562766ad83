// Accesses through buffer descriptors.
#pragma once
#include "lite.h"

// A raw buffer of `bytes` bytes. Beyond them, a load gives zero and a store does nothing.
LITE_INLINE __amdgpu_buffer_rsrc_t buffer(const int* p, int bytes) {
#if defined(__GFX9__)
    return __builtin_amdgcn_make_buffer_rsrc((void*)p, 0, bytes, 0x27000);
#else
    return __builtin_amdgcn_make_buffer_rsrc((void*)p, 0, bytes, 0x31027000);
#endif
}
LITE_INLINE void buffer_store(int* p, int bytes, int offset, int scalar_offset, int value) {
    __builtin_amdgcn_raw_buffer_store_b32(value, buffer(p, bytes), offset, scalar_offset, 0);
}
LITE_INLINE int buffer_load(const int* p, int bytes, int offset, int scalar_offset) {
    return __builtin_amdgcn_raw_buffer_load_b32(buffer(p, bytes), offset, scalar_offset, 0);
}
