#include <string.h>

#include "example.h"

int main(int argc, char** argv) {
    int n = atoi(argv[1]), steps = atoi(argv[2]), patch = n / steps;
    uint8_t *pixels = NEW(uint8_t, n), *table = NEW(uint8_t, 256), *out = NEW(uint8_t, n);
    uint32_t* bins = NEW(uint32_t, 256);
    for (int i = 0; i < n; i++) pixels[i] = noise(i) / 4;
    double result = 0;
    for (int step = 0; step < steps; step++) {
        for (int i = step * patch; i < (step + 1) * patch; i++) pixels[i] *= 3;
        memset(bins, 0, 256 * sizeof *bins);
#pragma omp target map(pixels[:n], bins[:256])
        for (int i = 0; i < n; i++) bins[pixels[i]]++;
        for (uint64_t level = 0, below = 0; level < 256; level++) table[level] = (below += bins[level]) * 255 / n;
#pragma omp target map(pixels[:n], table[:256], out[:n])
        for (int i = 0; i < n; i++) out[i] = table[pixels[i]];
        for (int i = 0; i < n; i++) result += out[i] * (1 + i % 7);
    }
    printf("%.9e\n", result);
}
