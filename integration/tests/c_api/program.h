/* What the C programs share. They declare the little of HIP that they use, so that they build with any C compiler. */
#pragma once
#include <hipskip.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void* Handle;
enum { DEFAULT_DIRECTION = 4, NON_BLOCKING = 1, GLOBAL_CAPTURE = 0, ILLEGAL_STATE = 401, INVALID_VALUE = 1 };
#define PER_THREAD ((Handle)2)

int hipMalloc(void* pointer, size_t size);
int hipFree(void* pointer);
int hipMemcpy(void* to, const void* from, size_t size, int kind);
int hipMemcpyAsync(void* to, const void* from, size_t size, int kind, Handle stream);
int hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                     int kind, Handle stream);
int hipMemsetAsync(void* to, int value, size_t size, Handle stream);
int hipSetDevice(int device);
int hipGetDeviceCount(int* count);
int hipDeviceEnablePeerAccess(int peer, unsigned flags);
int hipDeviceSynchronize(void);
int hipDeviceReset(void);
int hipGetLastError(void);
int hipStreamCreateWithFlags(Handle* stream, unsigned flags);
int hipStreamSynchronize(Handle stream);
int hipStreamDestroy(Handle stream);
int hipStreamBeginCapture(Handle stream, int mode);
int hipStreamEndCapture(Handle stream, Handle* graph);
int hipGraphInstantiateWithFlags(Handle* executable, Handle graph, unsigned long long flags);
int hipGraphLaunch(Handle executable, Handle stream);
int hipGraphExecDestroy(Handle executable);
int hipGraphDestroy(Handle graph);
int hipModuleLoad(Handle* module, const char* path);
int hipModuleGetFunction(Handle* function, Handle module, const char* name);
int hipModuleLaunchKernel(Handle function, unsigned x, unsigned y, unsigned z, unsigned i, unsigned j, unsigned k,
                          unsigned shared_bytes, Handle stream, const void* const* values, void** extra);

#define EXPECT(condition)                                                                                  \
    do {                                                                                                   \
        if (!(condition)) {                                                                                \
            printf("%s:%d: %s\nlast message: %s\n", __FILE__, __LINE__, #condition, hipskip_error_message()); \
            exit(1);                                                                                       \
        }                                                                                                  \
    } while (0)
/* Success is 0 in both HIP and hipskip. */
#define OK(call) EXPECT((call) == 0)
#define FAILS(call, code, text) EXPECT((int)(call) == (code) && strstr(hipskip_error_message(), text))

/* One kernel, loaded both ways. */
typedef struct {
    hipskip_kernel* own;
    Handle hips;
} Kernel;

typedef enum { THROUGH_HIP, THROUGH_HIPSKIP } Route;

static inline Kernel load(const char* name) {
    Kernel kernel;
    hipskip_module* module;
    Handle hip_module;
    OK(hipskip_module_load(KERNELS, &module));
    OK(hipskip_module_kernel(module, name, &kernel.own));
    hipskip_module_destroy(module);
    OK(hipModuleLoad(&hip_module, KERNELS));
    OK(hipModuleGetFunction(&kernel.hips, hip_module, name));
    return kernel;
}

static inline int launch(Kernel kernel, Route route, Handle stream, int n, const void* const* values,
                         const size_t* sizes, size_t count) {
    hipskip_config config = {{(n + 63) / 64, 1, 1}, {64, 1, 1}, 0, stream};
    if (route == THROUGH_HIPSKIP) return hipskip_launch(kernel.own, &config, values, sizes, count);
    return hipModuleLaunchKernel(kernel.hips, config.grid.x, 1, 1, 64, 1, 1, 0, stream, values, NULL);
}

/* Launches a kernel that takes x, y, add and n. */
static inline int run(Kernel kernel, Route route, Handle stream, const void* x, void* y, unsigned add, int n) {
    const void* values[] = {&x, &y, &add, &n};
    const size_t sizes[] = {HIPSKIP_POINTER, HIPSKIP_POINTER, sizeof add, sizeof n};
    return launch(kernel, route, stream, n, values, sizes, 4);
}

static inline unsigned* open_words(hipskip_buffer* buffer, hipskip_access access, size_t first, size_t count,
                                   hipskip_guard** guard) {
    void* data;
    OK(hipskip_buffer_open(buffer, access, 4 * first, 4 * count, guard, &data));
    return data;
}

static inline Handle end_capture(Handle stream) {
    Handle graph, executable;
    OK(hipStreamEndCapture(stream, &graph));
    OK(hipGraphInstantiateWithFlags(&executable, graph, 0));
    OK(hipGraphDestroy(graph));
    return executable;
}
