// The runtime itself reads the bundle, and older releases know neither this compression nor code object v6.
// build: managed.hipfb format=plain -mcode-object-version=5
#include <hip/hip_runtime.h>

// One step of heat flowing along a rod whose ends keep their temperature.
extern "C" __global__ void diffuse(const float* rod, float* next, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    next[i] = i == 0 || i == n - 1 ? rod[i] : 0.5f * rod[i] + 0.25f * (rod[i - 1] + rod[i + 1]);
}
