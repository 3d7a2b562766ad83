// Heat flows along a rod. As in many first ports, every step copies all its arrays.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call) \
    if ((call) != hipSuccess) std::abort()

__global__ void conduct(const float* rate, const float* now, float* next, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) next[i] = now[i] + rate[i] * (now[max(i - 1, 0)] - 2 * now[i] + now[min(i + 1, n - 1)]);
}

int main() {
    const int n = 1 << 18;
    const size_t size = n * sizeof(float);
    std::vector<float> rate(n, 0.25f), heat(n);
    for (int i = 0; i < n; i++) heat[i] = i % 7 * 100;

    float *d_rate, *d_now, *d_next;
    CHECK(hipMalloc(&d_rate, size));
    CHECK(hipMalloc(&d_now, size));
    CHECK(hipMalloc(&d_next, size));
    for (int step = 0; step < 20; step++) {
        CHECK(hipMemcpy(d_rate, rate.data(), size, hipMemcpyHostToDevice));
        CHECK(hipMemcpy(d_now, heat.data(), size, hipMemcpyHostToDevice));
        conduct<<<n / 256, 256>>>(d_rate, d_now, d_next, n);
        CHECK(hipMemcpy(heat.data(), d_next, size, hipMemcpyDeviceToHost));
    }
    std::printf("%.2f\n", heat[n / 2]);
}
