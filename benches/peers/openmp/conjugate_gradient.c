#include "example.h"

static double dot(double* x, double* y, double* sums, int n) {
#pragma omp target map(x[:n], y[:n], sums[:BLOCKS])
    {
        for (int block = 0; block < BLOCKS; block++) sums[block] = 0;
        for (int i = 0; i < n; i++) sums[i / BLOCK % BLOCKS] += x[i] * y[i];
    }
    double sum = 0;
    for (int block = 0; block < BLOCKS; block++) sum += sums[block];
    return sum;
}

static void combine(double a, double* x, double b, double* y, int n) {
#pragma omp target map(x[:n], y[:n])
    for (int i = 0; i < n; i++) y[i] = a * x[i] + b * y[i];
}

int main(int argc, char** argv) {
    int side = atoi(argv[1]), steps = atoi(argv[2]), n = side * side, entries = 0;
    int *starts = NEW(int, n + 1), *columns = NEW(int, 5 * n);
    double *values = NEW(double, 5 * n), *sums = NEW(double, BLOCKS);
    double *x = NEW(double, n), *r = NEW(double, n), *p = NEW(double, n), *q = NEW(double, n);
    for (int row = 0; row < n; row++) {
        int offsets[] = {-side, -1, 0, 1, side};
        int present[] = {row >= side, row % side > 0, 1, row % side < side - 1, row < n - side};
        for (int at = 0; at < 5; at++)
            if (present[at]) columns[entries] = row + offsets[at], values[entries++] = at == 2 ? 4.5 : -1;
        starts[row + 1] = entries;
        r[row] = 1 + noise(row);
    }
    double previous = INFINITY;
    for (int step = 0; step < steps; step++) {
        double squared = dot(r, r, sums, n);
        if (squared < 1e-12) break;
        combine(1, r, squared / previous, p, n);
#pragma omp target map(starts[:n + 1], columns[:entries], values[:entries], p[:n], q[:n])
        for (int row = 0; row < n; row++) {
            q[row] = 0;
            for (int at = starts[row]; at < starts[row + 1]; at++) q[row] += values[at] * p[columns[at]];
        }
        double alpha = squared / dot(p, q, sums, n);
        combine(alpha, p, 1, x, n);
        combine(-alpha, q, 1, r, n);
        previous = squared;
    }
    double result = 0;
    for (int row = 0; row < n; row++) {
        result += x[row];
        for (int at = starts[row]; at < starts[row + 1]; at++) result += values[at] * x[columns[at]];
    }
    printf("%.9e\n", result);
}
