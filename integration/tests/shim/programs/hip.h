// As much of HIP as the test programs use, so that they need only a C compiler, and what they all share.
#pragma once
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { unsigned x, y, z; } dim3;
typedef void *Stream, *Event;

enum { UP = 1, DOWN = 2, ACROSS = 3, ANY_KIND = 4 };
enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_DEVICE = 101, NOT_READY = 600, CAPTURE_IMPLICIT = 906 };
#define PER_THREAD ((Stream)2)

void** __hipRegisterFatBinary(const void*);
void __hipRegisterFunction(void**, const void*, const char*, const char*, int, void*, void*, void*, void*, void*);
void __hipRegisterVar(void**, void*, const char*, const char*, int, size_t, int, int);
void __hipUnregisterFatBinary(void**);
int hipGetLastError(void), hipPeekAtLastError(void), hipSetDevice(int), hipRuntimeGetVersion(int*);
int hipDeviceSynchronize(void), hipDeviceReset(void), hipDeviceEnablePeerAccess(int, unsigned);
int hipMalloc(void*, size_t), hipFree(void*), hipMallocAsync(void*, size_t, Stream), hipFreeAsync(void*, Stream);
int hipHostMalloc(void*, size_t, unsigned), hipHostFree(void*), hipHostRegister(void*, size_t, unsigned);
int hipHostGetDevicePointer(void*, void*, unsigned);
int hipMallocManaged(void*, size_t, unsigned), hipMemGetInfo(size_t*, size_t*);
int hipMemGetAddressRange(void*, size_t*, void*), hipIpcGetMemHandle(void*, void*);
int hipMemcpy(void*, const void*, size_t, int), hipMemcpy_spt(void*, const void*, size_t, int);
int hipMemcpyAsync(void*, const void*, size_t, int, Stream), hipMemcpyAsync_spt(void*, const void*, size_t, int, Stream);
int hipMemcpyWithStream(void*, const void*, size_t, int, Stream);
int hipMemcpyHtoD(void*, const void*, size_t), hipMemcpyDtoH(void*, const void*, size_t);
int hipMemcpy2D(void*, size_t, const void*, size_t, size_t, size_t, int), hipMemcpy3D(const void*);
int hipMemcpy2DAsync(void*, size_t, const void*, size_t, size_t, size_t, int, Stream), hipMallocPitch(void*, size_t*, size_t, size_t);
int hipMemcpyPeer(void*, int, const void*, int, size_t);
int hipMemcpyToSymbol(void*, const void*, size_t, size_t, int), hipMemcpyFromSymbol(void*, void*, size_t, size_t, int);
int hipGetSymbolAddress(void*, void*);
int hipMemset(void*, int, size_t), hipMemsetAsync(void*, int, size_t, Stream), hipMemsetD32(void*, int, size_t);
typedef struct { void* start; size_t pitch, width, height; } Pitched;
typedef struct { size_t width, height, depth; } Extent;
int hipMemset3D(Pitched, int, Extent);
int hipStreamCreateWithFlags(Stream*, unsigned), hipStreamDestroy(Stream), hipStreamSynchronize(Stream);
int hipStreamQuery(Stream), hipStreamWaitEvent(Stream, Event, unsigned);
int hipStreamWriteValue32(Stream, void*, uint32_t, unsigned), hipLaunchHostFunc(Stream, void (*)(void*), void*);
int hipEventCreate(Event*), hipEventRecord(Event, Stream), hipEventSynchronize(Event), hipEventQuery(Event);
int hipStreamBeginCapture(Stream, int), hipStreamEndCapture(Stream, void*);
int hipGraphCreate(void*, unsigned), hipGraphAddKernelNode(void*, void*, void*, size_t, const void*);
int hipGraphInstantiate(void*, void*, void*, char*, size_t), hipGraphLaunch(void*, Stream);
int hipLaunchKernel(const void*, dim3, dim3, void**, size_t, Stream);
int hipModuleLoad(void*, const char*), hipModuleLoadData(void*, const void*), hipModuleUnload(void*);
int hipModuleGetFunction(void*, void*, const char*), hipModuleGetGlobal(void*, size_t*, void*, const char*);
int hipModuleLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream, void**, void**);
int hipExtModuleLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, size_t, Stream, void**,
                             void**, Event, Event, unsigned);
int hipGetProcAddress(const char*, void*, int, uint64_t, int*);

#define EXPECT(condition)                                       \
  do {                                                          \
    if (!(condition)) {                                         \
      printf("FAIL %s:%d %s\n", __FILE__, __LINE__, #condition); \
      exit(1);                                                  \
    }                                                           \
  } while (0)
#define HIP(call) EXPECT((call) == 0)
#define RETRY(call) for (int tries = 0; (call) != 0; tries++, hipGetLastError()) EXPECT(tries < 2)
#define COUNT(array) (sizeof(array) / sizeof *(array))

// The address of each name stands for its kernel, as a compiler's stub would.
static const char blend[] = "blend", add[] = "add", fill[] = "fill", fill_through_table[] = "fill_through_table",
                  scatter[] = "scatter", set_coefficient[] = "set_coefficient", scale[] = "scale", wait_for[] = "wait_for",
                  add_float[] = "add_float", add_anywhere[] = "add_anywhere",
                  wait_by_fence[] = "wait_by_fence", wait_if[] = "wait_if";
enum { COEFFICIENTS = 1 << 14 };
static int coefficients[COEFFICIENTS];

static inline void* read_kernels(void) {
  FILE* file = fopen(getenv("KERNELS"), "rb");
  static char image[1 << 17] __attribute__((aligned(4096)));
  EXPECT(file && fread(image, 1, sizeof image, file) < sizeof image);
  fclose(file);
  return image;
}

// What a compiler's constructor does, for the bundle that KERNELS names.
static inline void** register_kernels(void) {
  const char* kernels[] = {blend, add, fill, fill_through_table, scatter, set_coefficient, scale, wait_for, add_float,
                           add_anywhere, wait_by_fence, wait_if};
  static struct { uint32_t magic, version; void *image, *unused; } wrapper = {0x48495046, 1};
  wrapper.image = read_kernels();
  void** binary = __hipRegisterFatBinary(&wrapper);
  for (size_t i = 0; i < COUNT(kernels); i++) __hipRegisterFunction(binary, kernels[i], kernels[i], kernels[i], -1, 0, 0, 0, 0, 0);
  __hipRegisterVar(binary, coefficients, "coefficients", "coefficients", 0, sizeof coefficients, 0, 0);
  return binary;
}

// LAUNCH(kernel, work-items, stream, &argument...)
#define LAUNCH(kernel, count, stream, ...) \
  hipLaunchKernel(kernel, (dim3){((count) + 255) / 256, 1, 1}, (dim3){(count) < 256 ? (count) : 256, 1, 1}, (void*[]){__VA_ARGS__}, 0, stream)
#define INT(value) &(int){value}
#define POINTER(value) &(void*){value}

static inline int* device_array(size_t count) {
  int* array;
  HIP(hipMalloc(&array, count * sizeof(int)));
  return array;
}

static inline int* host_array(size_t count, int pinned) {
  int* array;
  if (!pinned) return calloc(count, sizeof(int));
  HIP(hipHostMalloc(&array, count * sizeof(int), 0));
  return memset(array, 0, count * sizeof(int));
}

static inline int* noise(int* values, size_t count, unsigned seed) {
  for (size_t i = 0; i < count; i++) values[i] = ((seed = seed * 1664525u + 1013904223u) >> 8) % 1000;
  return values;
}

static inline Stream new_stream(unsigned non_blocking) {
  Stream stream;
  HIP(hipStreamCreateWithFlags(&stream, non_blocking));
  return stream;
}

typedef struct { const char* name; void (*run)(void); } Scenario;
#define SCENARIO(name) {#name, name}

// Runs the scenario named, or lists them all.
static inline int run_scenario(const Scenario* scenarios, size_t count, int argc, char** argv) {
  register_kernels();
  for (size_t i = 0; i < count; i++) {
    if (argc < 2) puts(scenarios[i].name);
    else if (strcmp(argv[1], scenarios[i].name) == 0) return scenarios[i].run(), 0;
  }
  return argc >= 2;
}
