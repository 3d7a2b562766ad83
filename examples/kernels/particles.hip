// build: particles.hipfb targets=simulated
// build: particles-unannotated.hipfb targets=simulated -D__restrict__=
#include <hip/hip_runtime.h>

// Masses joined in a line by springs. To the metadata, this argument is 40 opaque bytes.
struct Chain {
    float* __restrict__ position;
    float* __restrict__ velocity;
    const float* __restrict__ mass;
    int n;
    float dt;
};

extern "C" __global__ void kick(Chain chain) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= chain.n) return;
    float left = i > 0 ? chain.position[i - 1] : 0, right = i < chain.n - 1 ? chain.position[i + 1] : 0;
    chain.velocity[i] += chain.dt * (left - 2 * chain.position[i] + right) / chain.mass[i];
}

extern "C" __global__ void drift(Chain chain) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < chain.n) chain.position[i] += chain.dt * chain.velocity[i];
}
