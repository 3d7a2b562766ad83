// On gfx1250 a launch may group its workgroups in clusters, and the register that held a workgroup's ID then counts those.
// build: clusters.hipfb targets=gfx1250 -nogpulib -include without_library.h
#include "lite.h"

KERNEL by_workgroup(int* out) { out[blockIdx.x] = 1; }

KERNEL by_cluster(int* out) { out[__builtin_amdgcn_cluster_id_x()] = 1; }
