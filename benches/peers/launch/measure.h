// What the launch benchmarks share. Each takes BUFFERS (3 or 8) and ROUNDS, and prints the nanoseconds of one launch
// in its fastest round. Instructions are counted inside `measured` only.
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ELEMENTS = 1024, LAUNCHES = 1000 };

static void launch(int buffers);
// Lets the launches of a round finish, outside the measurement.
static void drain(void);

__attribute__((noinline)) static void measured(int buffers) {
    for (int i = 0; i < LAUNCHES; i++) launch(buffers);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void measure(int buffers, int rounds) {
    for (int i = 0; i < 4; i++) launch(buffers);
    drain();
    double least = 1e30;
    for (int round = 0; round < rounds; round++) {
        double start = now();
        measured(buffers);
        double time = now() - start;
        if (time < least) least = time;
        drain();
    }
    printf("%.1f\n", least / LAUNCHES);
}
