#include "example.h"

int main(int argc, char** argv) {
    int n = atoi(argv[1]), steps = atoi(argv[2]);
    float *position = NEW(float, n), *velocity = NEW(float, n), *mass = NEW(float, n), dt = 0.1f;
    for (int i = 0; i < n; i++) position[i] = noise(i) / 256.0f, mass[i] = 1 + noise(i + 1) / 256.0f;
    double result = 0;
    for (int step = 1; step <= steps; step++) {
#pragma omp target map(position[:n], velocity[:n], mass[:n])
        for (int i = 0; i < n; i++) {
            float left = i > 0 ? position[i - 1] : 0, right = i < n - 1 ? position[i + 1] : 0;
            velocity[i] += dt * (left - 2 * position[i] + right) / mass[i];
        }
#pragma omp target map(position[:n], velocity[:n])
        for (int i = 0; i < n; i++) position[i] += dt * velocity[i];
        if (step % 10) continue;
        for (int i = 0; i < n; i++) result += 0.5 * mass[i] * velocity[i] * velocity[i];
    }
    for (int i = 0; i < n; i++) result += position[i];
    printf("%.9e\n", result);
}
