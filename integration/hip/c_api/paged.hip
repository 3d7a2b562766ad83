// Vectors that kernels use through the host's own pointers, and that go through iostreams.
#include <hipskip.hpp>

#include <fstream>
#include <numeric>

#include "case.h"

template <class T> using Array = std::vector<T, hipskip::allocator<T>>;

constexpr int N = 1 << 18;

__global__ void accumulate(const int* from, int* to) { to[THREAD_INDEX] += from[THREAD_INDEX]; }

int main() {
  Array<int> from(N), to(N, 1);
  std::iota(from.begin(), from.end(), 0);
  for (int step = 0; step < STEPS; step++) accumulate<<<OVER(N)>>>(from.data(), to.data());
  HIP(hipDeviceSynchronize());

  std::fstream file("/proc/self/fd/" + std::to_string(fileno(std::tmpfile())));
  EXPECT(file.write(reinterpret_cast<char*>(to.data()), N * sizeof(int)) && file.seekg(0));
  Array<int> loaded(N);
  EXPECT(file.read(reinterpret_cast<char*>(loaded.data()), N * sizeof(int)));
  for (int i = 0; i < N; i++) EXPECT(loaded[i] == 1 + STEPS * i);

  EXPECT(hipskip_free(to.data() + 1) == HIPSKIP_STATUS_INVALID_ARGUMENT);
  try {
    loaded.reserve(size_t(1) << 60);
    EXPECT(!"that much can be had");
  } catch (const std::bad_alloc&) {
  }
}
