#include "example.h"

int main(int argc, char** argv) {
    int n = atoi(argv[1]), steps = atoi(argv[2]), count = n * n;
    float *plate = NEW(float, count), *next = NEW(float, count), *heat = NEW(float, count), *sums = NEW(float, BLOCKS);
    for (int i = 0; i < count; i++) plate[i] = next[i] = noise(i), heat[i] = noise(i + 1) / 256.0f;
    double result = 0;
    for (int step = 1; step <= steps; step++) {
#pragma omp target map(plate[:count], heat[:count], next[:count])
        for (int i = 0; i < count; i++) {
            int x = i % n, y = i / n, edge = x == 0 || y == 0 || x == n - 1 || y == n - 1;
            next[i] = edge ? plate[i] : 0.25f * (plate[i - 1] + plate[i + 1] + plate[i - n] + plate[i + n] + heat[i]);
        }
        SWAP(float*, plate, next);
        if (step % 10) continue;
#pragma omp target map(plate[:count], next[:count], sums[:BLOCKS])
        {
            for (int block = 0; block < BLOCKS; block++) sums[block] = 0;
            for (int i = 0; i < count; i++) sums[i / BLOCK % BLOCKS] += (plate[i] - next[i]) * (plate[i] - next[i]);
        }
        float change = 0;
        for (int block = 0; block < BLOCKS; block++) change += sums[block];
        result += sqrtf(change);
        for (int i = n / 4 * n; i < n / 2 * n; i++) heat[i] *= 0.5f;
    }
    for (int i = 0; i < count; i++) result += plate[i];
    printf("%.9e\n", result);
}
