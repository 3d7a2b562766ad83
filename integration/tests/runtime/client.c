// A client of libamdhip64 that needs no HIP headers. It runs the scenario named, and prints what it sees.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int hipMalloc(void*, size_t), hipMemcpy(void*, const void*, size_t, int), hipMemset(void*, int, size_t);
int hipGetLastError(void), hipSetDevice(int), hipGetDeviceCount(int*), hipRuntimeGetVersion(int*);
int hipDeviceSynchronize(void), hipDeviceReset(void), hipFreeArray(void*);
int hipPointerGetAttributes(void*, const void*), hipGetDeviceProperties(void*, int);
int hipGetDevicePropertiesR0600(void*, int), hipGetProcAddress(const char*, void*, int, uint64_t, int*);
int hipModuleLoad(void*, const char*), hipModuleUnload(void*), hipModuleGetFunction(void*, void*, const char*);
int hipModuleGetGlobal(void*, size_t*, void*, const char*);
int hipModuleLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**);
int hipMemcpyBatchAsync(void**, void**, size_t*, size_t, void*, size_t*, size_t, size_t*, void*);
int hipMemcpy3DBatchAsync(size_t, void*, size_t*, uint64_t, void*), hipMemcpy3DPeer(void*);
int hipStreamBatchMemOp(void*, unsigned, void*, unsigned), hipDeviceGetAttribute(int*, int, int);

enum { DEFAULT_KIND = 4, SLOT_OF_MALLOC = 215, ATTRIBUTE_INTEGRATED = 16, OLD_INTEGRATED = 163, OLD_TOTAL_MEMORY = 32 };

static int (*real_malloc)(void*, size_t);
static int hooked_calls;

static int hooked_malloc(void* pointer, size_t size) {
  hooked_calls++;
  return real_malloc(pointer, size);
}

int rocprofiler_register_library_api_table(const char* name, void* import, uint32_t version, void*** tables) {
  if (strcmp(name, "hip") == 0 && import && version >= 60200) {
    real_malloc = tables[0][1 + SLOT_OF_MALLOC];
    tables[0][1 + SLOT_OF_MALLOC] = hooked_malloc;
  }
  return 0;
}

static void show(int value) { printf("%d ", value); }

static int* upload(int value) {
  int* device;
  hipMalloc(&device, sizeof value);
  hipMemcpy(device, &value, sizeof value, DEFAULT_KIND);
  return device;
}

static int launch(void* module, const char* name, void* pointer, int amount) {
  void *function, *parameters[] = {&pointer, &amount};
  hipModuleGetFunction(&function, module, name);
  return hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL);
}

static void versions(void) {
  int version, attributes[8];
  uint64_t properties[200];
  hipRuntimeGetVersion(&version);
  show(version / 10000000);
  hipSetDevice(9);
  hipSetDevice(0);
  show(hipGetLastError());
  hipPointerGetAttributes(attributes, upload(0));
  show(attributes[0]);
  show(hipPointerGetAttributes(attributes, &version));
  show(hipPointerGetAttributes(attributes, NULL));
  hipGetDeviceProperties(properties, 0);
  printf("%s ", (char*)properties + 396);
  hipGetDevicePropertiesR0600(properties, 0);
  printf("%s", (char*)properties + 1160);
}

// The old structure's `integrated`, the attribute, and the memory in MiB, for each device.
static void describe(void) {
  for (int device = 0; device < 2; device++) {
    uint64_t old[200];
    int integrated;
    hipGetDeviceProperties(old, device);
    hipDeviceGetAttribute(&integrated, ATTRIBUTE_INTEGRATED, device);
    printf("%d %d %d ", ((int*)old)[OLD_INTEGRATED], integrated, (int)(old[OLD_TOTAL_MEMORY] >> 20));
  }
}

static void table(void) {
  int (*looked_up)(void*, size_t), (*versioned)(void*, size_t) = dlvsym(RTLD_DEFAULT, "hipMalloc", "hip_4.2");
  void* pointer;
  hipGetProcAddress("hipMalloc", &looked_up, 600, 0, NULL);
  show(hipMalloc(&pointer, 4) | looked_up(&pointer, 4) | versioned(&pointer, 4));
  show(hooked_calls);
}

static void module(const char* path) {
  void* module;
  int status = hipModuleLoad(&module, path), *device = upload(1), value, *base, *total;
  show(status);
  if (status) return;
  launch(module, "add", device, 2);
  hipMemcpy(&value, device, 4, DEFAULT_KIND);
  show(value);
  hipModuleGetGlobal(&base, NULL, module, "base");
  hipModuleGetGlobal(&total, NULL, module, "total");
  hipMemcpy(base, &value, 4, DEFAULT_KIND);
  launch(module, "accumulate", NULL, 0);
  hipDeviceSynchronize();
  show(*total);
  show(hipModuleGetFunction(&base, module, "missing"));
  launch(module, "add", device, 2);
  show(hipModuleUnload(module));
  hipMemcpy(&value, device, 4, DEFAULT_KIND);
  show(value);
}

// Forms that are newer than the toolchain's headers. Their structures are spelt as words.
static void batches(void) {
  int *a = upload(1), *b = upload(2), *c = upload(3), seen[3];
  uint64_t operations[][6] = {{2, (uint64_t)a, 7}, {1, (uint64_t)a, 7, 1}};
  uint64_t peer[] = {0, 0, 0, 0, (uint64_t)a, 4, 4, 1, 0, 0, 0, 0, 0, (uint64_t)b, 4, 4, 1, 0, 4, 1, 1};
  uint64_t box[] = {1, (uint64_t)b, 0, 0, 0, 1, (uint64_t)c, 0, 0, 0, 4, 1, 1, 1};
  void *to[] = {seen, seen + 1, seen + 2, NULL}, *from[] = {a, b, c, a};
  size_t sizes[] = {4, 4, 4, 4}, failed;
  show(hipStreamBatchMemOp(NULL, 2, operations, 0));
  show(hipMemcpy3DPeer(peer));
  show(hipMemcpy3DBatchAsync(1, box, &failed, 0, NULL));
  show(hipMemcpyBatchAsync(to, from, sizes, 4, NULL, NULL, 0, &failed, NULL));
  printf("%zu %d%d%d", failed, seen[0], seen[1], seen[2]);
}

static void fault(const char* path) {
  void* module;
  hipModuleLoad(&module, path);
  show(launch(module, "add", (void*)0x1000, 1));
  show(hipDeviceSynchronize());
  show(hipDeviceSynchronize());
  show(hipSetDevice(0));
  show(hipDeviceReset());
  show(hipDeviceSynchronize());
}

static void ending(const char* how) {
  upload(0);
  if (strcmp(how, "fork") == 0 && fork() == 0) {
    upload(0);
    _exit(0);
  }
  wait(NULL);
  if (strcmp(how, "kill") == 0) raise(SIGKILL);
}

int main(int count, char** arguments) {
  const char *scenario = arguments[1], *argument = arguments[count - 1];
  void* pointer;
  int devices = 0;
  if (strcmp(scenario, "versions") == 0) versions();
  if (strcmp(scenario, "describe") == 0) describe();
  if (strcmp(scenario, "table") == 0) table();
  if (strcmp(scenario, "batches") == 0) batches();
  if (strcmp(scenario, "module") == 0) module(argument);
  if (strcmp(scenario, "fault") == 0) fault(argument);
  if (strcmp(scenario, "ending") == 0) ending(argument);
  if (strcmp(scenario, "count") == 0) show(hipGetDeviceCount(&devices)), show(devices);
  for (int round = 0; round < 3; round++) {
    if (strcmp(scenario, "unsupported") == 0) show(hipFreeArray(NULL));
    if (strcmp(scenario, "allocate") == 0) show(hipMalloc(&pointer, 4));
  }
}
