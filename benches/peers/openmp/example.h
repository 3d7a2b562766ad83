// What the OpenMP versions of the examples share. Each takes SIZE and STEPS, maps every array of a target region with
// the default map type, and prints the sum of its results, which must equal that of the Rust example.
#pragma once
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define NEW(type, count) ((type*)calloc(count, sizeof(type)))
#define SWAP(type, a, b) do { type held = a; a = b, b = held; } while (0)

enum { BLOCK = 256, BLOCKS = 16 };

static inline uint8_t noise(size_t index) { return (uint32_t)(index * index * 40503u + index * 2654435761u) >> 24; }
