// Paged memory beside refused launches, advice, results that HIP stores in it, and sockets. It is for gfx90a.
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <hipskip.hpp>

#include "case.h"

__global__ void fill_through(int** table, int* also, int value) { table[0][THREAD_INDEX] = also[THREAD_INDEX] = value; }
__global__ void count(float* sum) { unsafeAtomicAdd(sum, 1.0f); }

const Cases cases = {
  {"a_table_changes_after_a_refused_launch", [] {
    int** table = managed_array<int*>(1024);
    int *first = managed_array<int>(1 << 20), *second = managed_array<int>(1 << 20);
    hipskip::Buffer<int> also(64);
    first[0] = second[0] = 1;
    table[0] = first;
    {
      auto guard = also.write();
      fill_through<<<1, 64>>>(table, also.device(), 5);
      EXPECT(hipGetLastError() != hipSuccess);
    }
    table[0] = second;
    fill_through<<<1, 64>>>(table, also.device(), 5);
    HIP(hipDeviceSynchronize());
    EXPECT(first[0] == 1 && second[0] == 5);
    return 0;
  }},
  {"coarse_grain_goes_back_to_the_host_too", [] {
    float* sum = managed_array<float>(1024);
    HIP(hipMemAdvise(sum, 1024 * sizeof *sum, hipMemAdviseSetCoarseGrain, 0));
    *sum = 0;
    count<<<1, 64>>>(sum);
    HIP(hipLaunchHostFunc(nullptr, [](void*) {}, nullptr));
    count<<<1, 64>>>(sum);
    HIP(hipDeviceSynchronize());
    EXPECT(*sum == 128);
    return 0;
  }},
  {"an_allocation_is_stored_in_a_closed_page", [] {
    void** slot = managed_array<void*>(1);
    HIP(hipMallocAsync(slot, 64, nullptr));
    EXPECT(*slot);
    return 0;
  }},
  {"discarded_bytes_leave_the_buffer_alone", [] {
    char* bytes = managed_array<char>(4096);
    std::fill_n(bytes, 4096, 7);
    int listener = socket(AF_INET, SOCK_STREAM, 0), sender = socket(AF_INET, SOCK_STREAM, 0);
    sockaddr_in loopback{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    auto* address = reinterpret_cast<sockaddr*>(&loopback);
    socklen_t size = sizeof loopback;
    EXPECT(bind(listener, address, size) == 0 && listen(listener, 1) == 0 && getsockname(listener, address, &size) == 0);
    EXPECT(connect(sender, address, size) == 0 && write(sender, "abcd", 4) == 4);
    EXPECT(recv(accept(listener, nullptr, nullptr), bytes, 4096, MSG_TRUNC) == 4 && bytes[0] == 7);
    return 0;
  }},
};

int main(int argc, char** argv) {
  // A hang is a failure.
  alarm(60);
  return run_case(cases, argc, argv);
}
