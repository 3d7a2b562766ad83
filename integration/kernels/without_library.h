// What "lite.h" takes from the device library, for a target that the toolchain's library does not have. Build with
// `-nogpulib -include without_library.h`.
#pragma once
#include <stddef.h>

#define BY_AXIS(name, x, y, z)                                                                          \
    extern "C" __attribute__((device, const, always_inline)) inline size_t name(unsigned axis) {        \
        return axis == 0 ? x : axis == 1 ? y : z;                                                       \
    }
#define FROM_BUILTINS(name, builtin) BY_AXIS(name, builtin##_x(), builtin##_y(), builtin##_z())
#define BLOCK_COUNT(axis) ((const unsigned*)__builtin_amdgcn_implicitarg_ptr())[axis]

FROM_BUILTINS(__ockl_get_local_id, __builtin_amdgcn_workitem_id)
FROM_BUILTINS(__ockl_get_group_id, __builtin_amdgcn_workgroup_id)
FROM_BUILTINS(__ockl_get_local_size, __builtin_amdgcn_workgroup_size)
BY_AXIS(__ockl_get_num_groups, BLOCK_COUNT(0), BLOCK_COUNT(1), BLOCK_COUNT(2))
