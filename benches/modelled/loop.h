// What the programs share that time a loop of one of several workloads.
#pragma once
#include "../../integration/tests/shim/programs/hip.h"
#include "runtime.h"

enum { FIRST_STEPS = 10 };

typedef void Step(int index);
typedef struct { const char* name; Step* step; } Workload;
#define WORKLOAD(name) {#name, name}

// The workload that `WORKLOAD BYTES STEPS` asks for. With no arguments it lists them all, and exits.
static Step* choose_workload(const Workload* workloads, size_t count, int argc, char** argv) {
  for (size_t index = 0; index < count; index++) {
    if (argc == 1) puts(workloads[index].name);
    if (argc >= 4 && strcmp(argv[1], workloads[index].name) == 0) return workloads[index].step;
  }
  exit(argc != 1);
}

// Prints the modelled seconds of the first steps and of all.
static void time_loop(Step* step, int steps) {
  double began = modelled_now();
  double first = 0;
  for (int index = 0; index < steps; index++) {
    step(index);
    if (index + 1 == FIRST_STEPS) first = modelled_now() - began;
  }
  printf("%.9f %.9f\n", first, modelled_now() - began);
}
