// build: arena.hipfb targets=simulated
// build: arena-unannotated.hipfb targets=simulated -D__restrict__=
#include <hip/hip_runtime.h>

// A dense layer whose n by n weights, n biases, input and output all lie in one arena, at the offsets given.
extern "C" __global__ void layer(float* __restrict__ arena, int weights, int biases, int input, int output, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) return;
    float sum = arena[biases + row];
    for (int column = 0; column < n; column++) sum += arena[weights + row * n + column] * arena[input + column];
    arena[output + row] = fmaxf(sum, 0);
}
