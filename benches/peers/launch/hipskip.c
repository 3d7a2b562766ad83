// A launch on mirrored buffers: through hipskip_launch, or with -DTHROUGH_HIP through HIP's own function.
#include <hipskip.h>

#include "measure.h"

int hipStreamCreateWithFlags(void** stream, unsigned flags);
int hipModuleLoad(void** module, const char* path);
int hipModuleGetFunction(void** function, void* module, const char* name);
int hipModuleLaunchKernel(void* function, unsigned x, unsigned y, unsigned z, unsigned i, unsigned j, unsigned k,
                          unsigned shared_bytes, void* stream, const void** values, void** extra);

#define CHECK(call) do { if (call) fprintf(stderr, "%s: %s\n", #call, hipskip_error_message()), exit(1); } while (0)

static void *function, *stream, *pointers[8];
static hipskip_kernel* kernel;
static float dt;
static unsigned n = ELEMENTS;

static void submit(const void** values, const size_t* sizes, size_t count) {
#ifdef THROUGH_HIP
    CHECK(hipModuleLaunchKernel(function, ELEMENTS / 256, 1, 1, 256, 1, 1, 0, stream, values, NULL));
#else
    hipskip_config config = {{ELEMENTS / 256, 1, 1}, {256, 1, 1}, 0, stream};
    CHECK(hipskip_launch(kernel, &config, values, sizes, count));
#endif
}

static void launch(int buffers) {
    static const size_t sizes[10] = {[8] = sizeof dt, sizeof n};
    void** p = pointers;
    dt += 1;
    if (buffers == 3)
        submit((const void*[]){p, p + 1, p + 2, &dt, &n}, sizes + 5, 5);
    else
        submit((const void*[]){p, p + 1, p + 2, p + 3, p + 4, p + 5, p + 6, p + 7, &dt, &n}, sizes, 10);
}

static void drain(void) {}

int main(int argc, char** argv) {
    static float values[ELEMENTS];
    int buffers = atoi(argv[1]);
    const char* name = buffers == 3 ? "step3" : "step8";
    for (int i = 0; i < buffers; i++) {
        hipskip_buffer* buffer;
        CHECK(hipskip_buffer_create(values, sizeof values, &buffer));
        pointers[i] = hipskip_buffer_device(buffer);
    }
    hipskip_module* module;
    void* hip_module;
    CHECK(hipskip_module_load(KERNELS, &module) || hipskip_module_kernel(module, name, &kernel));
    CHECK(hipModuleLoad(&hip_module, KERNELS) || hipModuleGetFunction(&function, hip_module, name));
    CHECK(hipStreamCreateWithFlags(&stream, 0));
    measure(buffers, atoi(argv[2]));
}
