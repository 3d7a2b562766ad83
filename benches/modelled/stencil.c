// A stencil on two large arrays, from allocating and filling them to reading the result.
//
//   stencil MEMORY BYTES STEPS [peek]   prints the modelled seconds, the bytes over the link, and the result's sum
//
// MEMORY is `managed`, `by_hand` for device memory with the copies that an expert would write, `pinned` for the same from
// pinned memory, or `whole` with a whole array moved wherever the host looks at any of it. Built with -DBUFFERS, it uses
// those instead. With `peek`, the host reads one value in each step.
#include "../../integration/tests/shim/programs/hip.h"

#include <stdbool.h>

#include "runtime.h"

static bool is_managed, is_pinned, moves_whole;

static void native_diffuse(const void* packed) {
  const struct { float *rod, *next; int n; }* arguments = packed;
  size_t n = arguments->n;
  const float* rod = modelled_pass(arguments->rod, n * sizeof(float));
  float* next = modelled_pass(arguments->next, n * sizeof(float));
  next[0] = rod[0];
  next[n - 1] = rod[n - 1];
  for (size_t i = 1; i < n - 1; i++) next[i] = 0.5f * rod[i] + 0.25f * (rod[i - 1] + rod[i + 1]);
}

#ifdef BUFFERS
#include <hipskip.h>

static hipskip_buffer* buffers[2];
static hipskip_guard* guard;

static float* allocate(int index, size_t size) {
  HIP(hipskip_buffer_create(NULL, size, &buffers[index]));
  return hipskip_buffer_device(buffers[index]);
}

static float* open_values(int index, bool overwrites, size_t first, size_t count) {
  hipskip_access access = overwrites ? HIPSKIP_OVERWRITE : HIPSKIP_READ;
  void* data;
  HIP(hipskip_buffer_open(buffers[index], access, first * sizeof(float), count * sizeof(float), &guard, &data));
  return data;
}

static void close_values(void) { HIP(hipskip_guard_close(guard)); }
#else
static float *host, *on_device[2], *to_upload;
static size_t array_size;

static float* allocate(int index, size_t size) {
  array_size = size;
  HIP(is_managed ? hipMallocManaged(&on_device[index], size, 1) : hipMalloc(&on_device[index], size));
  if (is_pinned && !host) HIP(hipHostMalloc(&host, size, 0));
  if (!is_managed && !host) host = malloc(size);
  return on_device[index];
}

static float* open_values(int index, bool overwrites, size_t first, size_t count) {
  float* array = on_device[index];
  if (is_managed) return array + first;
  if (overwrites) {
    to_upload = array;
  } else if (moves_whole) {
    HIP(hipMemcpy(host, array, array_size, DOWN));
  } else {
    HIP(hipMemcpy(host + first, array + first, count * sizeof(float), DOWN));
  }
  return host + first;
}

static void close_values(void) {
  if (to_upload) HIP(hipMemcpy(to_upload, host, array_size, UP));
  to_upload = NULL;
}
#endif

int main(int argc, char** argv) {
  EXPECT(argc >= 4);
  is_managed = strcmp(argv[1], "managed") == 0;
  is_pinned = strcmp(argv[1], "pinned") == 0;
  moves_whole = strcmp(argv[1], "whole") == 0;
  size_t size = atol(argv[2]);
  int n = size / sizeof(float);
  void *module, *diffuse;
  modelled_define("diffuse", "884", native_diffuse);
  HIP(hipModuleLoadData(&module, read_kernels()));
  HIP(hipModuleGetFunction(&diffuse, module, "diffuse"));

  double began = modelled_now();
  float* arrays[2];
  for (int i = 0; i < 2; i++) arrays[i] = allocate(i, size);
  float* start = open_values(0, true, 0, n);
  for (int i = 0; i < n; i++) start[i] = i & 1023;
  close_values();

  double sum = 0;
  int steps = atoi(argv[3]);
  for (int step = 0; step < steps; step++) {
    float *rod = arrays[step % 2], *next = arrays[1 - step % 2];
    HIP(hipModuleLaunchKernel(diffuse, (n + 255) / 256, 1, 1, 256, 1, 1, 0, 0, (void*[]){&rod, &next, &n}, NULL));
    if (argc == 4) continue;
    HIP(hipDeviceSynchronize());
    sum += *open_values(1 - step % 2, false, n / 2, 1);
    close_values();
  }
  HIP(hipDeviceSynchronize());

  float* result = open_values(steps % 2, false, 0, n);
  int64_t total = 0;
  for (int i = 0; i < n; i++) total += (int)result[i];
  close_values();
  printf("%.6f %lu %.1f\n", modelled_now() - began, modelled_copied_bytes + modelled_remote_bytes, sum + total);
}
