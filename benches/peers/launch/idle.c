// A libamdhip64 that runs nothing, so that a launch costs only what hipskip adds. Each function takes only the leading
// arguments that it needs. There are two devices, so that hipskip has to mind which is current.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define SUCCEEDS(name) int name(void) { return 0; }
#define FAILS(name) int name(void) { return 1; }
#define GIVES(name, value) int name(int* out) { return *out = value, 0; }
#define MAKES(name) int name(uintptr_t* handle) { return *handle = next += 256, 0; }

static uintptr_t next = (uintptr_t)1 << 40;

int hipMalloc(uintptr_t* address, size_t size) { return *address = next + 256, next += (size + 511) & ~255ul, 0; }
int hipHostMalloc(void** memory, size_t size) { return posix_memalign(memory, 4096, size); }
int hipGetDeviceProperties(char* properties) { return strcpy(properties, "idle"), strcpy(properties + 396, "gfx942"), 0; }

GIVES(hipGetDeviceCount, 2)
GIVES(hipGetDevice, 0)
GIVES(hipRuntimeGetVersion, 60300000)
MAKES(hipStreamCreateWithFlags)
MAKES(hipEventCreateWithFlags)
MAKES(hipModuleLoad)
MAKES(hipModuleLoadData)
MAKES(hipModuleGetFunction)
FAILS(hipModuleGetGlobal)
FAILS(hipPointerGetAttributes)
FAILS(hipMemGetAddressRange)
FAILS(hipMemRangeGetAttribute)
SUCCEEDS(hipModuleLaunchKernel)
SUCCEEDS(hipGetStreamDeviceId)
SUCCEEDS(hipSetDevice)
SUCCEEDS(hipGetLastError)
SUCCEEDS(hipPeekAtLastError)
SUCCEEDS(hipFree)
SUCCEEDS(hipHostFree)
SUCCEEDS(hipHostRegister)
SUCCEEDS(hipHostUnregister)
SUCCEEDS(hipEventQuery)
SUCCEEDS(hipEventElapsedTime)
SUCCEEDS(hipMemcpyAsync)
SUCCEEDS(hipMemcpy2DAsync)
SUCCEEDS(hipMemsetAsync)
SUCCEEDS(hipStreamDestroy)
SUCCEEDS(hipStreamWaitEvent)
SUCCEEDS(hipEventDestroy)
SUCCEEDS(hipEventRecord)
SUCCEEDS(hipEventSynchronize)
SUCCEEDS(hipDeviceSynchronize)
SUCCEEDS(hipModuleUnload)
