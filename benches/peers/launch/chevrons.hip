// A real <<<>>> on the simulator: on mirrored buffers, or with -DBARE on plain memory and without hipskip.
#include <hip/hip_runtime.h>

#include <thread>
#ifndef BARE
#include <hipskip.h>
#endif

#include "measure.h"

#define CHECK(call) \
    if (call) exit(1)

template <class... Inputs> __global__ void step(float* out, float dt, unsigned n, Inputs... inputs) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = dt + (inputs[i] + ...);
}

static float* p[8];
static float dt;

static void launch(int buffers) {
    dt += 1;
    if (buffers == 3)
        step<<<1, 64>>>(p[0], dt, 64u, p[1], p[2]);
    else
        step<<<1, 64>>>(p[0], dt, 64u, p[1], p[2], p[3], p[4], p[5], p[6], p[7]);
}

static void drain(void) { CHECK(hipDeviceSynchronize()); }

int main(int, char** argv) {
    // A real runtime has threads, and with any the C library's allocator takes locks.
    std::thread([] {}).join();
    static float values[ELEMENTS];
    int buffers = atoi(argv[1]);
    for (int i = 0; i < buffers; i++) {
#ifdef BARE
        CHECK(hipMalloc(&p[i], sizeof values) || hipMemcpy(p[i], values, sizeof values, hipMemcpyDefault));
#else
        hipskip_buffer* buffer;
        CHECK(hipskip_buffer_create(values, sizeof values, &buffer));
        p[i] = static_cast<float*>(hipskip_buffer_device(buffer));
#endif
    }
    measure(buffers, atoi(argv[2]));
}
