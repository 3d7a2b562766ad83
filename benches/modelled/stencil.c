// A stencil on two large arrays, from allocating and filling them to reading the result.
//
//   stencil MEMORY BYTES STEPS [peek]   prints the modelled seconds, the bytes over the link, and the result's sum
//
// MEMORY is `managed`, `by_hand` for device memory with the copies that an expert would write, or `whole` for the same
// with a whole array moved wherever the host looks at any of it. With `peek`, the host reads one value in each step.
#include "../../integration/tests/shim/programs/hip.h"

#include <stdbool.h>

#include "runtime.h"

static void native_diffuse(const void* packed) {
  const struct { float *rod, *next; int n; }* arguments = packed;
  size_t n = arguments->n;
  const float* rod = modelled_pass(arguments->rod, n * sizeof(float));
  float* next = modelled_pass(arguments->next, n * sizeof(float));
  next[0] = rod[0];
  next[n - 1] = rod[n - 1];
  for (size_t i = 1; i < n - 1; i++) next[i] = 0.5f * rod[i] + 0.25f * (rod[i - 1] + rod[i + 1]);
}

int main(int argc, char** argv) {
  EXPECT(argc >= 4);
  bool is_managed = strcmp(argv[1], "managed") == 0;
  bool moves_whole = strcmp(argv[1], "whole") == 0;
  size_t size = atol(argv[2]);
  int n = size / sizeof(float);
  void *module, *diffuse;
  modelled_define("diffuse", "884", native_diffuse);
  HIP(hipModuleLoadData(&module, read_kernels()));
  HIP(hipModuleGetFunction(&diffuse, module, "diffuse"));

  double began = modelled_now();
  float* arrays[2];
  for (int i = 0; i < 2; i++) HIP(is_managed ? hipMallocManaged(&arrays[i], size, 1) : hipMalloc(&arrays[i], size));
  float* host = is_managed ? arrays[0] : malloc(size);
  for (int i = 0; i < n; i++) host[i] = i & 1023;
  if (!is_managed) HIP(hipMemcpy(arrays[0], host, size, UP));

  double sum = 0;
  int steps = atoi(argv[3]);
  for (int step = 0; step < steps; step++) {
    float *rod = arrays[step % 2], *next = arrays[1 - step % 2];
    HIP(hipModuleLaunchKernel(diffuse, (n + 255) / 256, 1, 1, 256, 1, 1, 0, 0, (void*[]){&rod, &next, &n}, NULL));
    if (argc == 4) continue;
    HIP(hipDeviceSynchronize());
    if (moves_whole) HIP(hipMemcpy(host, next, size, DOWN));
    if (!is_managed && !moves_whole) HIP(hipMemcpy(host + n / 2, next + n / 2, sizeof(float), DOWN));
    sum += (is_managed ? next : host)[n / 2];
  }
  HIP(hipDeviceSynchronize());

  if (!is_managed) HIP(hipMemcpy(host, arrays[steps % 2], size, DOWN));
  float* result = is_managed ? arrays[steps % 2] : host;
  int64_t total = 0;
  for (int i = 0; i < n; i++) total += (int)result[i];
  printf("%.6f %lu %.1f\n", modelled_now() - began, modelled_copied_bytes + modelled_remote_bytes, sum + total);
}
