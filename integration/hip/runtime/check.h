// Checks that go on after a failure, so that one run shows every difference from another runtime.
#pragma once
#include <cstring>

#include "case.h"

inline int failures = 0;

#define SAME(actual, expected)                                                                         \
  do {                                                                                                 \
    long long actual_ = (long long)(actual), expected_ = (long long)(expected);                        \
    if (actual_ != expected_) {                                                                        \
      std::printf("FAIL line %d: %s is %lld, not %lld\n", __LINE__, #actual, actual_, expected_);      \
      failures++;                                                                                      \
    }                                                                                                  \
  } while (0)
#define OK(call) SAME(call, hipSuccess)

__global__ void add(int* values, int amount) { values[THREAD_INDEX] += amount; }
__global__ void scale(int* values, int factor) { values[THREAD_INDEX] *= factor; }

inline int* device_int(int value) {
  int* pointer = device_array<int>(1);
  HIP(hipMemcpy(pointer, &value, sizeof value, hipMemcpyHostToDevice));
  return pointer;
}
inline int* pinned_int(int value) {
  int* pointer;
  HIP(hipHostMalloc(&pointer, sizeof value));
  *pointer = value;
  return pointer;
}
inline int fetch(const int* pointer) {
  int value;
  HIP(hipMemcpy(&value, pointer, sizeof value, hipMemcpyDefault));
  return value;
}
inline hipStream_t new_stream(unsigned flags = hipStreamDefault) {
  hipStream_t stream;
  HIP(hipStreamCreateWithFlags(&stream, flags));
  return stream;
}
inline hipEvent_t new_event(unsigned flags = hipEventDefault) {
  hipEvent_t event;
  HIP(hipEventCreateWithFlags(&event, flags));
  return event;
}

// Lists the cases, or runs those named.
inline int run_checks(const std::map<std::string, void (*)()>& cases, int argc, char** argv) {
  for (const auto& entry : cases)
    if (argc < 2) std::puts(entry.first.c_str());
  for (int index = 1; index < argc; index++) cases.at(argv[index])();
  if (argc > 1 && !failures) std::puts("PASS");
  return failures != 0;
}
#define CASE(name) {#name, name}
