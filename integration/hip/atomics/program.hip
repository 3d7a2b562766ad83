// 64-bit atomics on private memory, from the program's own code and from modules.
//   program                   counts into a __device__ variable, and into private memory
//   program MODULE KERNEL     runs a kernel of integration/kernels/atomics that adds to each lane's cell 0
#include "case.h"

using u64 = unsigned long long;

__device__ u64 total;

__device__ __attribute__((noinline)) u64 add(u64* counter, u64 amount) { return __sync_fetch_and_add(counter, amount); }

__global__ void count(u64* own_counts) {
  u64 own = 0;
  u64* counter = threadIdx.x % 2 ? &total : &own;
  // Or the compiler would find a place for `own` in LDS.
  asm volatile("" : "+v"(counter));
  add(counter, 3);
  own_counts[threadIdx.x] = own;
}

void own_code() {
  // Naming the variable before any kernel must not leave the kernel with another copy of it.
  u64 value = 1000;
  HIP(hipMemcpyToSymbol(HIP_SYMBOL(total), &value, sizeof value));
  std::vector<u64> own_counts(64);
  u64* device = device_array<u64>(64);
  count<<<1, 64>>>(device);
  download(own_counts, device);
  HIP(hipMemcpyFromSymbol(&value, HIP_SYMBOL(total), sizeof value));
  std::printf("total %llu, private %llu\n", value, own_counts[0]);
}

void module_code(const char* path, const char* name) {
  hipModule_t module;
  hipFunction_t kernel;
  HIP(hipModuleLoad(&module, path));
  HIP(hipModuleGetFunction(&kernel, module, name));
  std::vector<u64> lane{2, 5, 0, 0, 10, 0};
  u64* device = device_array<u64>(lane.size());
  upload(device, lane);
  void* arguments[] = {&device};
  HIP(hipModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  download(lane, device);
  std::printf("private %llu\n", lane[4]);
}

int main(int argc, char** argv) { argc == 3 ? module_code(argv[1], argv[2]) : own_code(); }
