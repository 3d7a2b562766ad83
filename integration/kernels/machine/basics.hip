// Indexing, each kind of memory, and calls.
// build: basics.hipfb targets=simulated
// build: basics-19-O0.hipfb clang=19 targets=simulated -O0
#include "lite.h"

#define ID (blockIdx.x * blockDim.x + threadIdx.x)
#define NOINLINE __device__ __attribute__((noinline))

KERNEL saxpy(const float* x, float* y, float a, int n) {
    int i = ID;
    if (i < n) y[i] = a * x[i] + y[i];
}

KERNEL coordinates(unsigned* out, unsigned width, unsigned height) {
    unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y,
             z = blockIdx.z * blockDim.z + threadIdx.z;
    out[(z * height + y) * width + x] = x | y << 8 | z << 16;
}

KERNEL block_sums(const unsigned* in, unsigned* out) {
    extern __shared__ unsigned partial[];
    partial[threadIdx.x] = in[ID];
    for (unsigned half = blockDim.x / 2; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0) out[blockIdx.x] = partial[0];
}

template <class T> __device__ void gather(const void* in, void* out, const unsigned* from) {
    ((T*)out)[ID] = ((const T*)in)[from[ID]];
}
struct Twelve { unsigned words[3]; };
KERNEL gather_1(const void* in, void* out, const unsigned* from) { gather<char>(in, out, from); }
KERNEL gather_2(const void* in, void* out, const unsigned* from) { gather<short>(in, out, from); }
KERNEL gather_4(const void* in, void* out, const unsigned* from) { gather<int>(in, out, from); }
KERNEL gather_8(const void* in, void* out, const unsigned* from) { gather<long>(in, out, from); }
KERNEL gather_12(const void* in, void* out, const unsigned* from) { gather<Twelve>(in, out, from); }
KERNEL gather_16(const void* in, void* out, const unsigned* from) { gather<int4>(in, out, from); }

KERNEL private_tables(const unsigned* in, unsigned* out) {
    unsigned words[70];
    unsigned char bytes[70];
    for (unsigned i = 0; i < 70; i++) words[i] = ID * i, bytes[i] = ID + i;
    words[in[ID] % 70] += 5;
    bytes[in[ID] / 70 % 70] ^= 0x55;
    out[ID] = words[in[ID + 1] % 70] + bytes[in[ID + 1] / 70 % 70];
}

// A small array that is indexed uniformly stays in registers.
KERNEL indexed_registers(unsigned* out, unsigned written, unsigned read) {
    typedef unsigned Sixteen __attribute__((ext_vector_type(16)));
    Sixteen values;
    for (unsigned i = 0; i < 16; i++) values[i] = ID * i;
    values[written] = 1000 + ID;
    out[ID] = values[read];
}

NOINLINE void add_through(unsigned* pointer, unsigned value) { *pointer += value; }

KERNEL any_space(unsigned* out) {
    __shared__ unsigned local[256];
    unsigned own = 3;
    local[threadIdx.x] = 2;
    out[ID] = 1;
    add_through(ID % 3 == 0 ? &out[ID] : ID % 3 == 1 ? &local[threadIdx.x] : &own, 4);
    add_through(&local[threadIdx.x], 1);
    add_through(&own, 1);
    out[ID] += 10 * local[threadIdx.x] + 100 * own;
}

NOINLINE unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
NOINLINE unsigned square(unsigned n) { return n * n; }
__device__ unsigned (*functions[2])(unsigned) = {fibonacci, square};

KERNEL calls(unsigned* out, unsigned most) { out[ID] = functions[ID % 2](ID % most); }

__device__ unsigned counter = 7;
__constant__ unsigned factors[4] = {2, 3, 5, 7};

KERNEL variables(unsigned* out) {
    out[ID] = factors[ID % 4];
    atomicAdd(&counter, 1);
}
