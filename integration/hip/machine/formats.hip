// What only special builtins reach: 8-bit floats, packed atomics and buffer instructions.
#include "compare.h"

#include <string>

typedef _Float16 Halves __attribute__((ext_vector_type(2)));

#if defined(__gfx942__) || defined(__GFX12__)
#define WITH_FP8(expression) expression
#else
#define WITH_FP8(expression) 0
#endif

// The size of a finite 8-bit float.
float size_of(int code, int fraction, int bias) {
    int field = (code & 127) >> fraction, digits = code & ((1 << fraction) - 1);
    return std::ldexp(float(digits | (field != 0) << fraction), std::max(field, 1) - bias - fraction);
}

// The size of the nearest one, with ties to even.
float nearest(float a, int fraction, int bias) {
    int code = 0;
    auto middle = [&] { return (size_of(code, fraction, bias) + size_of(code + 1, fraction, bias)) / 2; };
    while (a > middle() || (a == middle() && code % 2)) code++;
    return size_of(code, fraction, bias);
}

__host__ __device__ float modest(float a) { return a > -200 && a < 200 ? a : 1.0625f; }

__device__ float through_fp8(float a) {
    return WITH_FP8(__builtin_amdgcn_cvt_f32_fp8(__builtin_amdgcn_cvt_pk_fp8_f32(1, modest(a), 0, true), 3));
}

__device__ float through_bf8(float a) {
    return WITH_FP8(__builtin_amdgcn_cvt_pk_f32_bf8(__builtin_amdgcn_cvt_pk_bf8_f32(modest(a), 1, 0, false), false)[0]);
}

__global__ void add_halves(Halves* sums) {
    Halves value = {1, _Float16(threadIdx.x)};
#if defined(__gfx942__) || defined(__GFX12__)
    __builtin_amdgcn_flat_atomic_fadd_v2f16(sums, value);
#endif
}

// Only the first 40 words are in the buffer.
__global__ void through_buffers(uint32_t* in, uint32_t* out) {
#if defined(__GFX9__)
    constexpr int RAW = 0x00020000;
#else
    constexpr int RAW = 0x31004000;
#endif
    auto from = __builtin_amdgcn_make_buffer_rsrc(in, 0, 160, RAW);
    auto to = __builtin_amdgcn_make_buffer_rsrc(out, 0, 200, RAW);
    uint32_t value = __builtin_amdgcn_raw_buffer_load_b32(from, 4 * threadIdx.x, 0, 0);
    __builtin_amdgcn_raw_buffer_store_b32(value + 1, to, 4 * threadIdx.x, 0, 0);
}

void expect(const char* name, bool holds) {
    checks++;
    failures += !holds;
    if (!holds) printf("FAIL %s\n", name);
}

int main() {
    hipDeviceProp_t properties;
    require(hipGetDeviceProperties(&properties, 0));
    std::string target = properties.gcnArchName;
    // gfx942's formats have a bias that is one greater, and no negative zero.
    int fnuz = target.find("gfx942") == 0;
    if (fnuz || target.find("gfx12") == 0) {
        auto rounded = [=](int fraction, int bias) {
            return [=](float a, float, float) {
                float size = nearest(fabsf(modest(a)), fraction, bias + fnuz);
                return fnuz && size == 0 ? 0 : copysignf(size, modest(a));
            };
        };
        compare<float>("fp8", 0, FUNCTION(__device__, float, through_fp8(a)), rounded(3, 7));
        compare<float>("bf8", 0, FUNCTION(__device__, float, through_bf8(a)), rounded(2, 15));

        Halves* sums = managed<Halves>(1);
        *sums = 0;
        add_halves<<<1, 32>>>(sums);
        require(hipDeviceSynchronize());
        expect("packed atomics", sums->x == 32 && sums->y == 496);
    }

    uint32_t *in = managed<uint32_t>(64), *out = managed<uint32_t>(64);
    for (int i = 0; i < 64; i++) in[i] = i, out[i] = 99;
    through_buffers<<<1, 64>>>(in, out);
    require(hipDeviceSynchronize());
    for (int i = 0; i < 64; i++) expect("buffers", out[i] == (i < 40 ? i + 1 : i < 50 ? 1 : 99));
    return verdict();
}
