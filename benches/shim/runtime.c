// A runtime that does no work, so that only the shim's cost is timed. A copy moves no bytes, and every comparison finds
// both sides equal. Each timed function is also exported as bare_NAME, which the shim does not wrap.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct { unsigned x, y, z; } dim3;
__attribute__((weak)) int rocprofiler_register_library_api_table(const char*, void*, uint32_t, void*, uint64_t, uint64_t*);

uint64_t bytes_moved;

int bare_hipMemcpy(void* to, const void* from, size_t size, int kind) { return bytes_moved += size, 0; }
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
  if (rocprofiler_register_library_api_table) rocprofiler_register_library_api_table("hip", hipRuntimeGetVersion, 60400, tables, 1, &(uint64_t){0});
  return *version = 60400000, 0;
}

int hipGetDeviceProperties(char* properties, int device) {
  *(size_t*)(properties + 256) = (size_t)1 << 36;
  return strcpy(properties + 396, "gfx942:sramecc+:xnack-"), 0;
}

static const uintptr_t DEVICE_START = (uintptr_t)1 << 44, DEVICE_SIZE = (uintptr_t)1 << 42;
static uintptr_t unused = DEVICE_START;
static int fresh(void* out, size_t size) { return *(uintptr_t*)out = __atomic_fetch_add(&unused, (size + 4095) & -4096, __ATOMIC_RELAXED), 0; }

int hipMalloc(void* pointer, size_t size) { return fresh(pointer, size); }
int hipHostMalloc(void** pointer, size_t size) { return posix_memalign(pointer, 4096, size); }
int hipEventCreateWithFlags(void* event, unsigned flags) { return fresh(event, 1); }
int hipStreamCreateWithFlags(void* stream, unsigned flags) { return fresh(stream, 1); }
int hipModuleLoadData(void* module, const void* image) { return fresh(module, 1); }
int hipModuleGetFunction(void* function, void* module, const char* name) { return fresh(function, 1); }
int hipGetDeviceCount(int* count) { return *count = 1, 0; }
int hipGetDevice(int* device) { return *device = 0, 0; }
int hipPointerGetAttributes(int* type, uintptr_t pointer) { return *type = pointer - DEVICE_START < DEVICE_SIZE ? 2 : 0, 0; }
int hipMemGetAddressRange(uintptr_t* base, size_t* size) { return *base = DEVICE_START, *size = DEVICE_SIZE, 0; }
void* __hipRegisterFatBinary(const void* wrapper) { return &table; }

static _Thread_local struct { dim3 grid, block; size_t shared; void* stream; } pushed;

int __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void* stream) {
  return pushed = (__typeof__(pushed)){grid, block, shared, stream}, 0;
}

int __hipPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, void** stream) {
  return *grid = pushed.grid, *block = pushed.block, *shared = pushed.shared, *stream = pushed.stream, 0;
}

// Only the built-in kernel has its arguments packed. Its first verdict says that it has run.
int hipModuleLaunchKernel(void* function, unsigned x, unsigned y, unsigned z, unsigned i, unsigned j, unsigned k, unsigned shared,
                          void* stream, void** arguments, void** extra) {
  enum { VERDICTS = 6, EQUAL = 2 };
  if (extra) *((uint8_t**)extra[1])[VERDICTS] = EQUAL;
  return 0;
}

#define NOTHING(name) int name() { return 0; }
NOTHING(hipFree) NOTHING(hipHostFree) NOTHING(hipHostRegister) NOTHING(hipHostUnregister) NOTHING(hipMemRangeGetAttribute)
NOTHING(hipMemcpyAsync) NOTHING(hipMemcpy2DAsync) NOTHING(hipMemsetAsync)
NOTHING(hipStreamSynchronize) NOTHING(hipStreamWaitEvent) NOTHING(hipStreamDestroy) NOTHING(hipDeviceSynchronize)
NOTHING(hipEventRecord) NOTHING(hipEventQuery) NOTHING(hipEventSynchronize) NOTHING(hipEventElapsedTime) NOTHING(hipEventDestroy)
NOTHING(hipSetDevice) NOTHING(hipGetLastError) NOTHING(hipPeekAtLastError) NOTHING(hipGetStreamDeviceId)
NOTHING(hipModuleUnload) NOTHING(hipModuleGetGlobal) NOTHING(__hipRegisterFunction) NOTHING(__hipRegisterVar)
