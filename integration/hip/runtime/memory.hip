// Memory, copies and fills as ROCm 6 has them. Nothing here depends on the simulator.
#include <numeric>

#include "check.h"

__device__ int table[4] = {1, 2, 3, 4};
__constant__ int factor = 3;
__managed__ int shared_count = 40;

__global__ void sum_table(int* out) { *out = factor * (table[0] + table[1] + table[2] + table[3]); }
__global__ void count() { shared_count += 2; }

void allocation_errors() {
  void* pointer = &pointer;
  OK(hipMalloc(&pointer, 0));
  SAME(pointer, nullptr);
  SAME(hipMalloc((void**)nullptr, 4), hipErrorInvalidValue);
  SAME(hipMalloc(&pointer, size_t(1) << 50), hipErrorOutOfMemory);
  SAME(hipMallocManaged(&pointer, 0), hipErrorInvalidValue);
  SAME(hipMallocManaged(&pointer, 4, 7), hipErrorInvalidValue);
  SAME(hipHostMalloc(&pointer, 4, hipHostMallocCoherent | hipHostMallocNonCoherent), hipErrorInvalidValue);
  SAME(hipExtMallocWithFlags(&pointer, 4, 99), hipErrorInvalidValue);
  OK(hipFree(nullptr));
  OK(hipHostFree(nullptr));
  SAME(hipFree(&pointer), hipErrorInvalidValue);
  int* once = device_int(0);
  OK(hipFree(once));
  SAME(hipFree(once), hipErrorInvalidValue);
  OK(hipFree(pinned_int(0)));
  SAME(hipFreeAsync(nullptr, 0), hipErrorInvalidValue);
}

void copy_errors() {
  int host[4] = {1, 2, 3, 4}, other[4] = {}, *device = device_array<int>(4);
  OK(hipMemcpy(nullptr, nullptr, 0, hipMemcpyHostToDevice));
  SAME(hipMemcpy(nullptr, host, 4, hipMemcpyHostToDevice), hipErrorInvalidValue);
  SAME(hipMemcpy(device, nullptr, 4, hipMemcpyHostToDevice), hipErrorInvalidValue);
  SAME(hipMemcpy(device + 1, host, 16, hipMemcpyHostToDevice), hipErrorInvalidValue);
  SAME(hipMemcpy(host, device + 1, 16, hipMemcpyDeviceToHost), hipErrorInvalidValue);
  SAME(hipMemcpy(device, host, 4, hipMemcpyKind(9)), hipErrorInvalidMemcpyDirection);
  SAME(hipMemcpy(other, host, 16, hipMemcpyHostToDevice), hipErrorInvalidValue);
  OK(hipMemcpy(device, device, 16, hipMemcpyDefault));
  SAME(hipMemcpy(device, device, 17, hipMemcpyDefault), hipErrorInvalidValue);
  OK(hipMemcpy(other, host, 16, hipMemcpyHostToHost));
  SAME(other[3], 4);
  OK(hipMemcpy(device, host + 2, 8, hipMemcpyDeviceToHost));  // the pointers decide the direction
  SAME(fetch(device), 3);
  SAME(hipMemcpy2D(device, 4, host, 8, 8, 2, hipMemcpyHostToDevice), hipErrorInvalidPitchValue);
  SAME(hipMemcpy2D(device, 16, host, 8, 8, 2, hipMemcpyHostToDevice), hipErrorInvalidValue);
  OK(hipMemset(nullptr, 0, 0));
  SAME(hipMemset(host, 0, 4), hipErrorInvalidValue);
  SAME(hipMemset(device, 0, 17), hipErrorInvalidValue);
}

void fills() {
  std::vector<unsigned> host(8);
  auto* device = device_array<unsigned>(8);
  OK(hipMemset(device, 0x1ab, 32));
  OK(hipMemsetD8(device + 1, 1, 4));
  OK(hipMemsetD16Async(device + 2, 0x1234, 2, 0));
  OK(hipMemsetD32(device + 3, -2, 1));
  OK(hipMemset2D(device + 4, 8, 0, 4, 2));
  download(host, device);
  EXPECT((host == std::vector<unsigned>{0xabababab, 0x01010101, 0x12341234, 0xfffffffe, 0, 0xabababab, 0, 0xabababab}));
}

void rectangles() {
  std::vector<int> host(5 * 3), back(5 * 3);
  std::iota(host.begin(), host.end(), 0);
  char* device;
  size_t pitch;
  OK(hipMallocPitch((void**)&device, &pitch, 20, 3));
  SAME(pitch, 256);
  OK(hipMemcpy2D(device, pitch, host.data(), 20, 20, 3, hipMemcpyHostToDevice));
  SAME(fetch((int*)(device + 2 * pitch) + 1), 11);
  OK(hipMemcpy2DAsync(back.data(), 20, device + 4, pitch, 8, 3, hipMemcpyDeviceToHost, 0));
  OK(hipStreamSynchronize(0));
  EXPECT((back == std::vector<int>{1, 2, 0, 0, 0, 6, 7, 0, 0, 0, 11, 12, 0, 0, 0}));

  hip_Memcpy2D corner = {};
  corner.srcMemoryType = hipMemoryTypeDevice, corner.srcDevice = device, corner.srcPitch = pitch;
  corner.srcXInBytes = 16, corner.srcY = 2, corner.WidthInBytes = 4, corner.Height = 1;
  corner.dstMemoryType = hipMemoryTypeHost, corner.dstHost = back.data(), corner.dstPitch = 20;
  OK(hipMemcpyParam2D(&corner));
  SAME(back[0], 14);
}

void boxes() {
  std::vector<int> host(4 * 3 * 2), back(2 * 2 * 2);
  std::iota(host.begin(), host.end(), 0);
  hipPitchedPtr device;
  hipMemcpy3DParms up = {}, down = {};
  up.extent = make_hipExtent(16, 3, 2);
  OK(hipMalloc3D(&device, up.extent));
  up.srcPtr = make_hipPitchedPtr(host.data(), 16, 4, 3), up.dstPtr = device, up.kind = hipMemcpyHostToDevice;
  OK(hipMemcpy3D(&up));
  OK(hipMemset3D(device, 0, make_hipExtent(8, 2, 1)));
  down.srcPtr = device, down.srcPos = make_hipPos(4, 1, 0), down.extent = make_hipExtent(8, 2, 2);
  down.dstPtr = make_hipPitchedPtr(back.data(), 8, 2, 2), down.kind = hipMemcpyDeviceToHost;
  OK(hipMemcpy3D(&down));
  EXPECT((back == std::vector<int>{0, 6, 9, 10, 17, 18, 21, 22}));
}

void symbols() {
  int *out = device_int(0), ten = 10, *address;
  size_t size;
  OK(hipMemcpyToSymbol((const void*)table, &ten, 4, 8));
  sum_table<<<1, 1>>>(out);
  SAME(fetch(out), 3 * 17);
  OK(hipMemcpyToSymbolAsync((const void*)&factor, &ten, 4, 0, hipMemcpyHostToDevice, 0));
  sum_table<<<1, 1>>>(out);
  OK(hipMemcpyToSymbol((const void*)table, out, 4, 0, hipMemcpyDeviceToDevice));
  OK(hipMemcpyFromSymbol(&ten, (const void*)table, 4));
  SAME(ten, 170);
  OK(hipGetSymbolSize(&size, (const void*)table));
  SAME(size, 16);
  OK(hipGetSymbolAddress((void**)&address, (const void*)table));
  SAME(fetch(address + 3), 4);
  SAME(hipMemcpyToSymbol((const void*)table, &ten, 4, 16), hipErrorInvalidValue);
  SAME(hipMemcpyToSymbol((const void*)table, &ten, 4, 0, hipMemcpyDeviceToHost), hipErrorInvalidMemcpyDirection);
  SAME(hipGetSymbolSize(&size, (const void*)&size), hipErrorInvalidSymbol);
}

void managed() {
  SAME(shared_count++, 40);
  count<<<1, 1>>>();
  OK(hipDeviceSynchronize());
  SAME(shared_count, 43);

  int *value, answer;
  OK(hipMallocManaged(&value, 4));
  *value = 1;
  OK(hipMemPrefetchAsync(value, 4, 0));
  add<<<1, 1>>>(value, 2);
  OK(hipStreamSynchronize(0));
  SAME(*value, 3);
  OK(hipMemRangeGetAttribute(&answer, 4, hipMemRangeAttributeCoherencyMode, value, 4));
  EXPECT(answer != hipMemRangeCoherencyModeCoarseGrain);  // indeterminate where the driver lacks HMM
  OK(hipFree(value));
}

void registered() {
  alignas(4096) static int host[1024] = {5};
  int* mapped;
  SAME(hipHostUnregister(host), hipErrorHostMemoryNotRegistered);
  SAME(hipHostGetDevicePointer((void**)&mapped, host, 0), hipErrorInvalidValue);
  SAME(hipHostRegister(host, 0, 0), hipErrorInvalidValue);
  OK(hipHostRegister(host, sizeof host, hipHostRegisterMapped));
  OK(hipHostGetDevicePointer((void**)&mapped, host, 0));
  add<<<1, 1>>>(mapped, 2);
  OK(hipHostUnregister(host));
  SAME(host[0], 7);
}

void pointer_attributes() {
  int *device = device_array<int>(8), *pinned = pinned_int(0), *both, plain;
  OK(hipMallocManaged(&both, 4));
  hipPointerAttribute_t found;
  OK(hipPointerGetAttributes(&found, device + 1));
  SAME(found.type, hipMemoryTypeDevice);
  SAME(found.devicePointer, device + 1);
  SAME(found.hostPointer, nullptr);
  OK(hipPointerGetAttributes(&found, pinned));
  SAME(found.type, hipMemoryTypeHost);
  SAME(found.hostPointer, pinned);
  OK(hipPointerGetAttributes(&found, both));
  SAME(found.type, hipMemoryTypeManaged);
  SAME(found.isManaged, 1);
  OK(hipPointerGetAttributes(&found, &plain));
  SAME(found.type, hipMemoryTypeUnregistered);
  SAME(found.device, hipInvalidDeviceId);
  SAME(hipPointerGetAttributes(&found, nullptr), hipErrorInvalidValue);

  void* start;
  size_t size;
  OK(hipMemGetAddressRange(&start, &size, device + 7));
  SAME(start, device);
  SAME(size, 32);
  SAME(hipMemGetAddressRange(&start, &size, &plain), hipErrorNotFound);
  OK(hipPointerGetAttribute(&start, HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR, device + 7));
  SAME(start, device);
}

void pools() {
  hipStream_t stream = new_stream();
  hipMemPool_t pool;
  int *first, *second, *result = pinned_int(0);
  uint64_t threshold = 1 << 20, used;
  OK(hipDeviceGetDefaultMemPool(&pool, 0));
  OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &threshold));
  OK(hipMallocAsync(&first, 1024, stream));
  OK(hipMemsetAsync(first, 0, 1024, stream));
  add<<<1, 1, 0, stream>>>(first, 4);
  OK(hipMemcpyAsync(result, first, 4, hipMemcpyDeviceToHost, stream));
  OK(hipFreeAsync(first, stream));
  OK(hipMallocAsync(&second, 1024, stream));
  SAME(second, first);
  OK(hipMemsetD32Async(second, 9, 1, stream));
  OK(hipStreamSynchronize(stream));
  SAME(*result, 4);
  SAME(fetch(second), 9);
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &used));
  SAME(used, 1024);
  OK(hipFree(second));
  SAME(hipMemPoolDestroy(pool), hipErrorInvalidValue);
}

uint64_t pool_bytes(hipMemPool_t pool, hipMemPoolAttr which) {
  uint64_t bytes;
  HIP(hipMemPoolGetAttribute(pool, which, &bytes));
  return bytes;
}

void pool_limits() {
  hipMemPoolProps properties = {};
  hipMemPool_t pool;
  SAME(hipMemPoolCreate(&pool, &properties), hipErrorInvalidValue);
  properties.allocType = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, 0};
  properties.maxSize = 6000;
  OK(hipMemPoolCreate(&pool, &properties));
  uint64_t threshold = 4096;
  OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &threshold));
  hipMemAccessDesc none = {properties.location, hipMemAccessFlagsProtNone};
  SAME(hipMemPoolSetAccess(pool, &none, 1), hipErrorInvalidDevice);

  void *first, *second;
  hipStream_t stream = new_stream();
  OK(hipMallocFromPoolAsync(&first, 4096, pool, stream));
  SAME(hipMallocFromPoolAsync(&second, 4096, pool, stream), hipErrorOutOfMemory);
  OK(hipFreeAsync(first, stream));
  OK(hipStreamSynchronize(stream));
  SAME(pool_bytes(pool, hipMemPoolAttrUsedMemCurrent), 0);
  SAME(pool_bytes(pool, hipMemPoolAttrReservedMemCurrent), 4096);
  OK(hipMemPoolTrimTo(pool, 0));
  SAME(pool_bytes(pool, hipMemPoolAttrReservedMemCurrent), 0);
  SAME(pool_bytes(pool, hipMemPoolAttrUsedMemHigh), 4096);
}

void pointer_quirks() {
  int *device = device_array<int>(64), on = 1;
  uint64_t size = ~0ull;
  OK(hipPointerGetAttribute(&size, HIP_POINTER_ATTRIBUTE_RANGE_SIZE, device));
  SAME(size, ~0ull << 32 | 256);
  bool synchronous = false;
  OK(hipPointerSetAttribute(&on, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, device));
  OK(hipPointerGetAttribute(&synchronous, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, device));
  EXPECT(synchronous);
  OK(hipHostRegister(&on, sizeof on, 0));
  OK(hipHostRegister(&on, sizeof on, 0));
  unsigned flags;
  SAME(hipHostGetFlags(&flags, &on), hipErrorInvalidValue);

  hipMemcpy3DParms copy = {};
  copy.srcPtr = copy.dstPtr = {device, 64, 64, 4};
  copy.dstPos.y = 4;
  copy.extent = {4, 1, 1};
  copy.kind = hipMemcpyDefault;
  SAME(hipMemcpy3D(&copy), hipErrorInvalidValue);
}

void unknown_limits() {
  SAME(hipDeviceSetLimit(hipLimit_t(-1), 1), hipErrorUnsupportedLimit);
  SAME(hipDeviceSetLimit(hipLimitRange, 1), hipErrorInvalidValue);
}

int main(int argc, char** argv) {
  return run_checks({CASE(allocation_errors), CASE(copy_errors), CASE(fills), CASE(rectangles), CASE(boxes),
                     CASE(symbols), CASE(managed), CASE(registered), CASE(pointer_attributes), CASE(pools),
                     CASE(pool_limits), CASE(pointer_quirks), CASE(unknown_limits)},
                    argc, argv);
}
