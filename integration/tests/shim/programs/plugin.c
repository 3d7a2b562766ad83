// A library that the program loads. With -DUSES_HSA it is a transport that can write device memory by itself.
#include "hip.h"

#include <dlfcn.h>

int fill_directly(void* device, int value) { return hipMemsetD32(device, value, 1); }

int fill_by_rtld_next(void* device, int value) {
  int (*function)(void*, int, size_t) = dlsym(RTLD_NEXT, "hipMemsetD32");
  return function(device, value, 1);
}

#ifdef USES_HSA
__attribute__((weak)) int hsa_amd_memory_fill(void*, uint32_t, size_t);

// The simulator's device memory can be written from the CPU, which is as unseen as HSA.
int fill_by_hsa(int* device, int value) { return hsa_amd_memory_fill ? hsa_amd_memory_fill(device, value, 1) : (*device = value, 0); }
#endif

// Large enough to be compared on several threads, while the loader's lock is held.
__attribute__((constructor)) static void copy_while_loading(void) {
  enum { COUNT = 1 << 20 };
  if (!getenv("COPY_WHILE_LOADING")) return;
  int *host = host_array(COUNT, 0), *device = device_array(COUNT);
  for (int i = 0; i < 4; i++) HIP(hipMemcpy(device, host, COUNT * sizeof(int), UP));
}
