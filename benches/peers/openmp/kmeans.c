#include <limits.h>
#include <string.h>

#include "example.h"

enum { COLOURS = 8 };

static int distance(const uint8_t* pixel, const int* colour) {
    int r = pixel[0] - colour[0], g = pixel[1] - colour[1], b = pixel[2] - colour[2];
    return r * r + g * g + b * b;
}

int main(int argc, char** argv) {
    int n = atoi(argv[1]), steps = atoi(argv[2]), *palette = NEW(int, 4 * COLOURS), *labels = NEW(int, n);
    uint8_t* pixels = NEW(uint8_t, 4 * n);
    uint64_t* totals = NEW(uint64_t, 4 * COLOURS);
    for (int i = 0; i < 4 * n; i++) pixels[i] = noise(i);
    for (int i = 0; i < 4 * COLOURS; i++) palette[i] = noise(i);
    for (int step = 0; step < steps; step++) {
#pragma omp target map(pixels[:4 * n], palette[:4 * COLOURS], labels[:n])
        for (int i = 0; i < n; i++)
            for (int c = 0, least = INT_MAX; c < COLOURS; c++)
                if (distance(pixels + 4 * i, palette + 4 * c) < least)
                    least = distance(pixels + 4 * i, palette + 4 * c), labels[i] = c;
        memset(totals, 0, 4 * COLOURS * sizeof *totals);
#pragma omp target map(pixels[:4 * n], labels[:n], totals[:4 * COLOURS])
        for (int i = 0; i < n; i++)
            for (int part = 0; part < 4; part++) totals[4 * labels[i] + part] += part < 3 ? pixels[4 * i + part] : 1;
        for (int c = 0; c < COLOURS; c++)
            for (int part = 0; part < 3 && totals[4 * c + 3]; part++)
                palette[4 * c + part] = totals[4 * c + part] / totals[4 * c + 3];
    }
    double result = 0;
    for (int i = 0; i < n; i++) result += distance(pixels + 4 * i, palette + 4 * labels[i]);
    printf("%.9e\n", result);
}
