// A managed array whose newest values are on the device, where a host access has to find them.
#pragma once
#include <unistd.h>

#include "case.h"

constexpr int N = (1 << 18) / SHRINK, SPOT = N / 7 * 4 + 1, MARK = -7;
constexpr size_t SIZE = N * sizeof(int);

__global__ void add(int* p, int amount) { p[THREAD_INDEX] += amount; }

struct Resident {
  std::vector<int> expected = noise(N, 1);
  int* data = managed_array<int>(N);

  Resident() {
    std::copy(expected.begin(), expected.end(), data);
    for (int warm = 0; warm < 3; warm++) step();
  }
  void queue_step(hipStream_t stream = nullptr) {
    add<<<OVER(N), 0, stream>>>(data, 1);
    for (int& value : expected) value++;
  }
  void step() {
    queue_step();
    HIP(hipDeviceSynchronize());
  }
  bool matches(const int* values) const { return std::equal(expected.begin(), expected.end(), values); }
};

// After `use`, a kernel and the host must both see `expected`.
inline std::function<size_t()> on_resident(std::function<void(Resident&)> use) {
  return [=] {
    Resident r;
    use(r);
    HIP(hipDeviceSynchronize());
    r.step();
    EXPECT(r.matches(r.data));
    return size_t(0);
  };
}
