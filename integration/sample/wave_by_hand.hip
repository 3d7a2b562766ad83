// The original of wave.hip, with every copy placed by hand.
#include "kernels.h"

int main(int argc, char** argv) {
    int n = argc > 1 ? std::atoi(argv[1]) : 4000, blocks = (n + 255) / 256;
    size_t bytes = n * sizeof(float);
    std::vector<float> height = bump(n, 0, 1), stiffness = bump(n, 0.25f, 0.5f);
    float *d_now, *d_other, *d_stiffness;
    int* d_peak;
    CHECK(hipMalloc(&d_now, bytes));
    CHECK(hipMalloc(&d_other, bytes));
    CHECK(hipMalloc(&d_stiffness, bytes));
    CHECK(hipMalloc(&d_peak, sizeof(int)));
    CHECK(hipMemcpy(d_now, height.data(), bytes, hipMemcpyHostToDevice));
    CHECK(hipMemset(d_other, 0, bytes));
    CHECK(hipMemcpy(d_stiffness, stiffness.data(), bytes, hipMemcpyHostToDevice));

    for (int step = 1; step <= 40; step++) {
        float drive = std::sin(0.3f * step);
        CHECK(hipMemcpy(d_now, &drive, sizeof drive, hipMemcpyHostToDevice));
        advance<<<blocks, 256>>>(d_now, d_stiffness, d_other, n);
        std::swap(d_now, d_other);
        if (step % 10 == 0) {
            CHECK(hipMemset(d_peak, 0, sizeof(int)));
            measure<<<blocks, 256>>>(d_now, d_peak, n);
            int peak;
            CHECK(hipMemcpy(&peak, d_peak, sizeof peak, hipMemcpyDeviceToHost));
            std::printf("step %d: peak %d\n", step, peak);
        }
    }
    CHECK(hipGetLastError());

    CHECK(hipMemcpy(height.data(), d_now, bytes, hipMemcpyDeviceToHost));
    double moment = 0;
    for (int i = 0; i < n; i++) moment += stiffness[i] * height[i];
    std::printf("moment %.4f\n", moment);

    CHECK(hipFree(d_now));
    CHECK(hipFree(d_other));
    CHECK(hipFree(d_stiffness));
    CHECK(hipFree(d_peak));
}
