// Loops whose index does not simply move by a fixed step. They are bounded only with optimisation.
// build: loops.hipfb
// build: loops-19.hipfb clang=19 targets=gfx942,gfx1100 -O2
#include "lite.h"

#define X (blockIdx.x * blockDim.x + threadIdx.x)
#define STRIDE (gridDim.x * blockDim.x)

// Takes no step that could overflow.
template <class T> static __device__ void copy_range(int* in, int* out, T first, T end, T stride) {
    for (T i = first; i < end; i = i < T(end - stride) ? i + stride : end) out[i] = in[i];
}

KERNEL stop_unsigned(int* in, int* out, unsigned begin, unsigned end) { copy_range<unsigned>(in, out, begin + X, end, STRIDE); }
KERNEL stop_int(int* in, int* out, int begin, int end) { copy_range<int>(in, out, begin + X, end, STRIDE); }
KERNEL stop_long(int* in, int* out, long begin, long end) { copy_range<long>(in, out, begin + X, end, STRIDE); }
KERNEL stop_size(int* in, int* out, size_t begin, size_t end) { copy_range<size_t>(in, out, begin + X, end, STRIDE); }

// All lanes share the index.
KERNEL stop_shared(int* in, int* out, unsigned begin, unsigned end) {
    copy_range<unsigned>(in, out, begin + blockIdx.x, end, gridDim.x);
}

KERNEL by_minimum(int* in, int* out, int begin, int end) {
    for (int i = begin + X; i < end; i = __builtin_elementwise_min(i + int(STRIDE), end)) out[i] = in[i];
}

KERNEL by_maximum(int* in, int* out, int begin, int end) {
    for (int i = end - X; i > begin; i = __builtin_elementwise_max(i - int(STRIDE), begin)) out[i] = in[i];
}

KERNEL by_data(int* in, int* out, unsigned begin, unsigned end) {
    for (unsigned i = begin + X; i < end; i += in[i] + 1) out[i] = 1;
}

KERNEL tripling(int* in, int* out, unsigned begin, unsigned end) {
    for (unsigned i = begin + X; i < end; i *= 3) out[i] = in[i];
}

KERNEL stop_by_data(int* in, int* out, int begin, int end) {
    for (int i = begin + X; i < end; i = in[i] != 3 ? i + STRIDE : end) out[i] = 1;
}
