// What kernels ask of the host.
// build: services.hipfb targets=simulated -DHEAP
// build: services-buffered.hipfb targets=simulated -mprintf-kind=buffered
#include "lite.h"

extern "C" __device__ int printf(const char*, ...);

KERNEL print(const char* text) {
    printf("%d|%5.2f|%-4s|%#lx|%c|%*u|%%\n", -int(blockIdx.x * blockDim.x + threadIdx.x), 1.5, text, 1ul << 40, 'z',
            3, 7);
}

#ifdef HEAP
extern "C" __device__ size_t __ockl_dm_alloc(size_t);
extern "C" __device__ void __ockl_dm_dealloc(size_t);

KERNEL allocate(unsigned** blocks) {
    unsigned* block = blocks[threadIdx.x] = (unsigned*)__ockl_dm_alloc(4 << threadIdx.x % 14);
    *block = threadIdx.x + 1;
}

KERNEL release(unsigned** blocks, unsigned* out) {
    out[threadIdx.x] = *blocks[threadIdx.x];
    __ockl_dm_dealloc(size_t(blocks[threadIdx.x]));
}
#endif
