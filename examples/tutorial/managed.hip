// The same rod in managed memory, with no copies at all.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#define CHECK(call) \
    if ((call) != hipSuccess) std::abort()

__global__ void conduct(const float* rate, const float* now, float* next, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) next[i] = now[i] + rate[i] * (now[max(i - 1, 0)] - 2 * now[i] + now[min(i + 1, n - 1)]);
}

int main() {
    const int n = 1 << 18;
    float *rate, *now, *next;
    for (float** array : {&rate, &now, &next}) CHECK(hipMallocManaged(array, n * sizeof(float)));
    for (int i = 0; i < n; i++) {
        rate[i] = 0.25f;
        now[i] = i % 7 * 100;
    }
    for (int step = 0; step < 20; step++) {
        conduct<<<n / 256, 256>>>(rate, now, next, n);
        std::swap(now, next);
    }
    CHECK(hipDeviceSynchronize());
    std::printf("%.2f\n", now[n / 2]);
}
