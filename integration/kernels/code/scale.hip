// One small kernel in each kind of container and code object.
//
// build: scale-targets.hipfb targets=gfx90a:xnack+,gfx90a:xnack-,gfx942:sramecc+,gfx9-4-generic,gfx1100,gfx11-generic,gfx1201
// build: scale-v4.hsaco clang=19 targets=gfx90a:xnack- -mcode-object-version=4
// build: scale-v5.hsaco clang=19 targets=gfx1030 -mcode-object-version=5
// build: scale-preload.hsaco -mllvm -amdgpu-kernarg-preload-count=3
// run: host() { hipcc-$1 -O3 --offload-arch=gfx942,gfx1100 -cuid=scale -DHOST "${@:3}" -c $source -o $2; }; host 19 scale-host.o --offload-compress; host 19 scale-rdc.o -fgpu-rdc; host 22 scale-new-driver.o -fgpu-rdc --offload-new-driver
#ifdef HOST
#include <hip/hip_runtime_api.h>
#endif

__attribute__((device)) float bias = 2;
__attribute__((device)) float* where = &bias;
__attribute__((constant)) float factor = 3;

__attribute__((global)) void scale(const float* __restrict__ in, float* __restrict__ out, int count) {
    int at = __builtin_amdgcn_workgroup_id_y() * __builtin_amdgcn_workgroup_size_x() + __builtin_amdgcn_workitem_id_x();
    if (at < count) out[at] = in[at] * factor + bias;
}
