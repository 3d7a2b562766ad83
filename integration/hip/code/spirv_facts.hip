// Uploads the same input before each of four launches. Only the kernel's SPIR-V shows that it leaves the input alone.
#include <hip/hip_runtime_api.h>
#include <stdio.h>

constexpr int COUNT = 1 << 16;

__attribute__((global)) void twice(int* in, int* out) {
    int at = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
    int value = in[at];
    out[at] = 2 * value;
#ifndef __SPIRV__
    // Never true, which no analysis of the machine code can know.
    if (value < 0) in[at] = 0;
#endif
}

int main() {
    static int in[COUNT], out[COUNT];
    int *device_in, *device_out;
    for (int at = 0; at < COUNT; at++) in[at] = at;
    if (hipMalloc(&device_in, sizeof in) || hipMalloc(&device_out, sizeof out)) return 1;
    for (int round = 0; round < 4; round++) {
        hipMemcpy(device_in, in, sizeof in, hipMemcpyHostToDevice);
        twice<<<COUNT / 256, 256>>>(device_in, device_out);
        if (hipError_t error = hipGetLastError()) return printf("%s\n", hipGetErrorName(error)), 1;
    }
    hipMemcpy(out, device_out, sizeof out, hipMemcpyDeviceToHost);
    for (int at = 0; at < COUNT; at++) {
        if (out[at] != 2 * at) return 1;
    }
}
