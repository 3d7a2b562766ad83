// A range whose copies have repeated until skipping them is tempting.
#pragma once
#include "hip.h"

enum { N = 1 << 14, SIZE = N * sizeof(int), SPOT = N / 7 * 4 + 1, MARK = -7 };

typedef struct { int *host, *back, *before, *device, *after; } Bench;

// Checks what the device holds through a kernel and a copy that is too short to be skipped.
static inline void expect_on_device(const Bench* b, int at, int value) {
  static _Thread_local int round;
  int seen;
  round++;
  HIP(hipMemcpy(b->after, b->device + at, sizeof(int), ACROSS) || LAUNCH(add, 1, 0, POINTER(b->after), INT(1), &round));
  HIP(hipMemcpy(&seen, b->after, sizeof seen, DOWN));
  EXPECT(seen == value + round);
}

static inline void round_trip(const Bench* b) {
  HIP(hipMemcpy(b->device, b->host, SIZE, UP));
  expect_on_device(b, SPOT, b->host[SPOT]);
  HIP(hipMemcpy(b->back, b->device, SIZE, DOWN));
  EXPECT(memcmp(b->back, b->host, SIZE) == 0);
}

static inline void settle(const Bench* b) {
  for (int i = 0; i < 4; i++) round_trip(b);
}

static inline Bench new_bench(int pinned) {
  Bench b = {noise(host_array(N, pinned), N, 1), host_array(N, pinned), device_array(N), device_array(N), device_array(N)};
  settle(&b);
  return b;
}

// `change` must set device[SPOT] to MARK. A download must show it, and an upload must undo it.
static inline void device_trap(void (*change)(Bench*)) {
  Bench b = new_bench(0);
  for (int look_first = 0; look_first < 2; look_first++) {
    settle(&b);
    change(&b);
    HIP(hipDeviceSynchronize());
    if (look_first) {
      HIP(hipMemcpy(b.back, b.device, SIZE, DOWN));
      EXPECT(b.back[SPOT] == MARK);
    }
    round_trip(&b);
  }
}

#define DEVICE_TRAP(name)                            \
  static void change_##name(Bench* b);               \
  static void name(void) { device_trap(change_##name); } \
  static void change_##name(Bench* b)

static inline void poke(Bench* b, Stream stream) { HIP(LAUNCH(fill, 1, stream, POINTER(b->device + SPOT), INT(1), INT(MARK))); }
