// A program that links no HIP, and loads it as Python's ctypes does.
#include "hip.h"

#include <dlfcn.h>

int main(int argc, char** argv) {
  EXPECT(!dlsym(RTLD_DEFAULT, "hipMalloc") && dlerror());
  void* runtime = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  EXPECT(runtime);
  __typeof__(hipMalloc)* allocate = dlsym(runtime, "hipMalloc");
  __typeof__(hipMemcpy)* copy = dlsym(runtime, "hipMemcpy");
  __typeof__(hipMemset)* set = dlsym(runtime, "hipMemset");
  static char host[1 << 16] = "text", back[1 << 16];
  void* device;
  HIP(allocate(&device, sizeof host));
  for (int i = 0; i < 10; i++) HIP(copy(device, host, sizeof host, UP));
  HIP(set(device, 'n', 1) || copy(back, device, sizeof back, DOWN));
  EXPECT(strcmp(back, "next") == 0);
}
