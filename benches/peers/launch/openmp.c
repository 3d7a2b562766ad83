// A target region whose arrays are already on the device. Its body adds one element of each.
#include "measure.h"

static float *a, *b, *c, *d, *e, *f, *g, *h;
#define THREE a[:ELEMENTS], b[:ELEMENTS], c[:ELEMENTS]
#define EIGHT THREE, d[:ELEMENTS], e[:ELEMENTS], f[:ELEMENTS], g[:ELEMENTS], h[:ELEMENTS]

static void launch(int buffers) {
    if (buffers == 3) {
#pragma omp target map(THREE)
        *a = *b + *c;
    } else {
#pragma omp target map(EIGHT)
        *a = *b + *c + *d + *e + *f + *g + *h;
    }
}

static void drain(void) {}

int main(int argc, char** argv) {
    float** arrays[] = {&a, &b, &c, &d, &e, &f, &g, &h};
    for (int i = 0; i < 8; i++) *arrays[i] = calloc(ELEMENTS, sizeof(float));
#pragma omp target data map(EIGHT)
    measure(atoi(argv[1]), atoi(argv[2]));
}
