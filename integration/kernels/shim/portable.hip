// One bundle with SPIR-V and machine code. Only the SPIR-V shows that `blend` leaves its inputs alone: the machine code
// also has a store through a loaded pointer, which never runs.
// run: clang++-22 -x hip -nogpuinc -nogpulib --offload-arch=amdgcnspirv --offload-arch=gfx942 -use-spirv-backend -O2 --offload-compress -cuid=portable --cuda-device-only -c $source -o portable.hipfb

#define KERNEL extern "C" __attribute__((global)) void
#define INDEX int(__builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x())

KERNEL blend(int* weights, int* in, int* out, int n) {
    if (INDEX >= n) return;
    out[INDEX] = weights[INDEX] * in[INDEX] + 1;
#ifndef __SPIRV__
    if (in[INDEX] < 0) *((int**)weights)[INDEX] = 0;
#endif
}

KERNEL blend_volatile(volatile int* weights, int* in, int* out, int n) {
    if (INDEX < n) out[INDEX] = weights[INDEX] * in[INDEX] + 1;
}
