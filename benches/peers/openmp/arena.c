#include "example.h"

enum { EXPERTS = 8 };

static void layer(float* arena, int size, int weights, int biases, int input, int output, int n) {
#pragma omp target map(arena[:size])
    for (int row = 0; row < n; row++) {
        float sum = arena[biases + row];
        for (int column = 0; column < n; column++) sum += arena[weights + row * n + column] * arena[input + column];
        arena[output + row] = sum > 0 ? sum : 0;
    }
}

int main(int argc, char** argv) {
    int n = atoi(argv[1]), steps = atoi(argv[2]), expert_size = n * n + n;
    int input = EXPERTS * expert_size, hidden = input + n, output = hidden + n, size = output + n;
    float* arena = NEW(float, size);
    for (int i = 0; i < size; i++) arena[i] = (noise(i) - 120) / 128.0f / n;
    double result = 0;
    for (int step = 0; step < steps; step++) {
        int first = step % 2 * expert_size, second = (4 + step % 3) * expert_size;
        for (int i = 0; i < n; i++) arena[input + i] = noise(step + i);
        layer(arena, size, first, first + n * n, input, hidden, n);
        layer(arena, size, second, second + n * n, hidden, output, n);
        for (int i = 0; i < n; i++) {
            result += arena[output + i];
            arena[second + n * n + i] += 0.1f * (1 - arena[output + i]);
        }
    }
    printf("%.9e\n", result);
}
