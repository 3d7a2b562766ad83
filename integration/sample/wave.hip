// wave_by_hand.hip, ported to mirrored buffers.
#include <hipskip.hpp>

#include "kernels.h"

int main(int argc, char** argv) {
    int n = argc > 1 ? std::atoi(argv[1]) : 4000, blocks = (n + 255) / 256;
    hipskip::Buffer<float> now(bump(n, 0, 1)), other(n), stiffness(bump(n, 0.25f, 0.5f));
    hipskip::Buffer<int> peak(1);

    for (int step = 1; step <= 40; step++) {
        now.overwrite(0, 1)[0] = std::sin(0.3f * step);
        advance<<<blocks, 256>>>(now.device(), stiffness.device(), other.device(), n);
        std::swap(now, other);
        if (step % 10 == 0) {
            peak.zero();
            measure<<<blocks, 256>>>(now.device(), peak.device(), n);
            std::printf("step %d: peak %d\n", step, peak.read()[0]);
        }
    }
    CHECK(hipGetLastError());

    auto height = now.read(), weight = stiffness.read();
    double moment = 0;
    for (int i = 0; i < n; i++) moment += weight[i] * height[i];
    std::printf("moment %.4f\n", moment);
}
