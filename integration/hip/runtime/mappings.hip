// One address with two backings, virtual memory management, and kernels that reach over the link.
#include <sys/mman.h>

#include "check.h"

constexpr size_t BYTES = 8 << 20, COUNT = BYTES / sizeof(int);

__global__ void tally(int* total) { atomicAdd(total, 1); }

void* map_host(void* address, int protection, int placement) {
  return mmap(address, BYTES, protection, MAP_PRIVATE | MAP_ANONYMOUS | placement, -1, 0);
}

void large_bar() {
  int* device = device_array<int>(COUNT);
  device[0] = 0;
  device[COUNT - 1] = 5;
  add<<<1, 1>>>(device + COUNT - 1, 1);
  SAME(fetch(device), 0);
  SAME(device[COUNT - 1], 6);
  EXPECT(fetch(device + COUNT / 2) != 0);  // junk
}

void mapped_over() {
  int* device = device_array<int>(COUNT);
  std::vector<int> host(COUNT, 1);
  upload(device, host);
  SAME(map_host(device, PROT_NONE, MAP_FIXED), device);
  add<<<COUNT / 256, 256>>>(device, 1);
  tally<<<4096, 64>>>(device);
  OK(hipMemset(device + 1, 0, 4));
  OK(hipMemcpy(device + 2, device, 4, hipMemcpyDeviceToDevice));
  download(host, device);
  SAME(host[1], 0);
  SAME(host[2], 2 + 4096 * 64);
  SAME(host[COUNT - 1], 2);
}

void given_back() {
  int *address = device_array<int>(COUNT), *device;
  OK(hipFree(address));
  SAME(map_host(address, PROT_READ | PROT_WRITE, MAP_FIXED_NOREPLACE), address);
  EXPECT(device_array<int>(COUNT) != address);
  OK(hipHostRegister(address, BYTES, 0));
  OK(hipHostGetDevicePointer((void**)&device, address, 0));
  SAME(device, address);
  add<<<1, 64>>>(device, 3);
  OK(hipDeviceSynchronize());
  SAME(address[63], 3);
}

void host_memory() {
  int *pinned, *managed, *registered = (int*)map_host(nullptr, PROT_READ | PROT_WRITE, 0);
  OK(hipHostMalloc(&pinned, BYTES));
  OK(hipMallocManaged(&managed, BYTES));
  OK(hipHostRegister(registered, BYTES, 0));
  for (int* values : {pinned, managed, registered, device_array<int>(COUNT)}) add<<<1024, 64>>>(values, 1);
  tally<<<1, 1>>>(pinned);
  OK(hipDeviceSynchronize());
  void* base = &base;
  size_t size;
  OK(hipMemGetAddressRange(&base, &size, registered + 1));
  SAME(base, nullptr);
  SAME(size, BYTES);
}

hipMemGenericAllocationHandle_t create() {
  hipMemAllocationProp properties = {};
  properties.type = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, 0};
  hipMemGenericAllocationHandle_t handle;
  OK(hipMemCreate(&handle, BYTES, &properties, 0));
  return handle;
}

void permit(int* start, size_t bytes, hipMemAccessFlags flags) {
  hipMemAccessDesc access = {{hipMemLocationTypeDevice, 0}, flags};
  unsigned long long seen;
  OK(hipMemSetAccess(start, bytes, &access, 1));
  OK(hipMemGetAccess(&seen, &access.location, start));
  SAME(seen, flags);
}

size_t available() {
  size_t available, total;
  OK(hipMemGetInfo(&available, &total));
  return available;
}

void virtual_memory() {
  int* start;
  size_t before = available();
  OK(hipMemAddressReserve((void**)&start, 3 * BYTES, 1 << 30, nullptr, 0));
  SAME((size_t)start % (1 << 30), 0);
  auto first = create(), second = create();
  OK(hipMemMap(start, BYTES, 0, first, 0));
  SAME(hipMemMap(start, BYTES, 0, second, 0), hipErrorInvalidValue);
  OK(hipMemMap(start + COUNT, BYTES, 0, second, 0));
  OK(hipMemMap(start + 2 * COUNT, BYTES, 0, first, 0));
  OK(hipMemRelease(first));
  OK(hipMemRelease(second));
  SAME(before - available(), 2 * BYTES);
  permit(start, 3 * BYTES, hipMemAccessFlagsProtReadWrite);

  std::vector<int> host(64, 1);
  upload(start + COUNT - 32, host);
  add<<<1, 64>>>(start + COUNT - 32, 1);
  download(host, start + COUNT - 32);
  EXPECT(host == std::vector<int>(64, 2));
  SAME(fetch(start + 3 * COUNT - 1), 2);

  SAME(hipFree(start), hipErrorInvalidValue);
  SAME(hipMemAddressFree(start, 3 * BYTES), hipErrorInvalidValue);
  SAME(hipMemUnmap(start, BYTES / 2), hipErrorInvalidValue);
  OK(hipMemUnmap(start, 3 * BYTES));
  SAME(available(), before);
  OK(hipMemAddressFree(start, 3 * BYTES));
  SAME(map_host(start, PROT_READ, MAP_FIXED_NOREPLACE), start);
}

void read_only() {
  int* start;
  OK(hipMemAddressReserve((void**)&start, BYTES, 0, nullptr, 0));
  OK(hipMemMap(start, BYTES, 0, create(), 0));
  permit(start, BYTES, hipMemAccessFlagsProtRead);
  add<<<1, 1>>>(start, 1);
  SAME(hipDeviceSynchronize(), hipErrorIllegalAddress);
}

int main(int argc, char** argv) {
  return run_checks({CASE(large_bar), CASE(mapped_over), CASE(given_back), CASE(host_memory), CASE(virtual_memory),
                     CASE(read_only)},
                    argc, argv);
}
