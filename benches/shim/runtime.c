// A runtime that does no work, so that only the shim's cost is timed. A copy moves no bytes, but can be made to take as
// long as a link would. Each timed function is also exported as bare_NAME, which the shim does not wrap.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct { unsigned x, y, z; } dim3;
__attribute__((weak)) int rocprofiler_register_library_api_table(const char*, void*, uint32_t, void*, uint64_t, uint64_t*);

// Nanoseconds a byte.
double link_time;
uint64_t bytes_moved, copies_made;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int bare_hipMemcpy(void* to, const void* from, size_t size, int kind) {
  bytes_moved += size, copies_made++;
  if (link_time) for (double end = now() + size * link_time; now() < end;) {}
  return 0;
}

int bare_hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared, void* stream) { return 0; }

static struct { size_t size; void* slots[SLOTS]; } table = {sizeof table, {[COPY_SLOT] = bare_hipMemcpy, [LAUNCH_SLOT] = bare_hipLaunchKernel}};

int hipMemcpy(void* to, const void* from, size_t size, int kind) {
  return ((__typeof__(hipMemcpy)*)table.slots[COPY_SLOT])(to, from, size, kind);
}

int hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared, void* stream) {
  return ((__typeof__(hipLaunchKernel)*)table.slots[LAUNCH_SLOT])(kernel, grid, block, arguments, shared, stream);
}

int hipRuntimeGetVersion(int* version) {
  void* tables[] = {&table};
  if (rocprofiler_register_library_api_table) rocprofiler_register_library_api_table("hip", now, 60400, tables, 1, &(uint64_t){0});
  return *version = 60400000, 0;
}

int hipGetDeviceProperties(char* properties, int device) {
  *(size_t*)(properties + 256) = (size_t)1 << 36;
  return strcpy(properties + 396, "gfx942:sramecc+:xnack-"), 0;
}

static uintptr_t unused = (uintptr_t)1 << 44;
static int fresh(void* out, size_t size) { return *(uintptr_t*)out = __atomic_fetch_add(&unused, (size + 4095) & -4096, __ATOMIC_RELAXED), 0; }

int hipMalloc(void* pointer, size_t size) { return fresh(pointer, size); }
int hipStreamCreateWithFlags(void* stream, unsigned flags) { return fresh(stream, 1); }
int hipModuleLoadData(void* module, const void* image) { return fresh(module, 1); }
int hipModuleGetFunction(void* function, void* module, const char* name) { return fresh(function, 1); }
int hipGetDeviceCount(int* count) { return *count = 1, 0; }
int hipGetDevice(int* device) { return *device = 0, 0; }
int hipPointerGetAttributes(int* attributes, const void* pointer) { return *attributes = 0, 0; }
void* __hipRegisterFatBinary(const void* wrapper) { return &table; }

#define NOTHING(name) int name() { return 0; }
NOTHING(hipFree) NOTHING(hipStreamSynchronize) NOTHING(hipDeviceSynchronize) NOTHING(hipModuleUnload)
NOTHING(hipModuleLaunchKernel) NOTHING(__hipRegisterFunction) NOTHING(__hipRegisterVar)
