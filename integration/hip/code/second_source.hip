// Linked with integration/kernels/code/scale.hip, it makes a program of two translation units.
#include <hip/hip_runtime.h>

__global__ void clear(int* out) { out[threadIdx.x] = 0; }

int main() {}
