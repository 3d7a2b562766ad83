// Floating-point operations, which must be exact, and the maths library, which must be close.
#include "compare.h"

#include <cfenv>

#pragma clang fp contract(off)

#define BOTH SAME_ON_BOTH_UNITS
#define AS(T, value) __builtin_bit_cast(T, value)
typedef _Float16 Half;
typedef Half Halves __attribute__((ext_vector_type(2)));
typedef float Floats __attribute__((ext_vector_type(2)));

// The host's answer is computed with more precision, and then rounded.
#define LIBRARY(T, ulps, name) NEAR(T, ulps, name(a), T(name##l(a)))
#define LIBRARY2(T, ulps, name) NEAR(T, ulps, name(a, b), T(name##l(a, b)))

template <class T> void exact() {
    BOTH(T, T(T(a * b) - c));
    BOTH(T, T(-__builtin_elementwise_abs(a) + b));
    BOTH(T, (a < b) | (a <= c) << 1 | (a == b) << 2 | (b != c) << 3 | !(b > c) << 4 | !(c >= a) << 5 |
            __builtin_isunordered(a, c) << 6 | __builtin_islessgreater(a, b) << 7);
    SAME(T, __builtin_fpclassify(1, 2, 3, 4, 5, a) | __builtin_isfpclass(b, 0x0f0) << 3 |
            __builtin_isfpclass(c, 0x20c) << 4);
    SAME(T, T(__builtin_elementwise_min(a, __builtin_elementwise_max(b, c)) + T(0)));
    BOTH(T, a > T(-30000) && a < T(30000) ? int(a) + 3 * short(a) : 0);
    BOTH(T, float(a));
    SAME(T, double(a));
    EQUAL(T, __builtin_elementwise_fma(a, b, -c),
            T(sizeof(T) == 4 ? fmaf(a, b, -c) : fma(double(a), double(b), -double(c))));
    EQUAL(T, T(__builtin_elementwise_floor(a) - __builtin_elementwise_ceil(b)),
            T(T(floor(double(a))) - T(ceil(double(b)))));
    EQUAL(T, T(__builtin_elementwise_trunc(a) - __builtin_elementwise_rint(b)),
            T(T(trunc(double(a))) - T(rint(double(b)))));
    NEAR(T, sizeof(T) == 2, T(a / b), T(a / b));
    EQUAL(T, __builtin_elementwise_sqrt(a), T(sqrt(double(a))));
}

template <class T> void library() {
    constexpr int tiny = std::numeric_limits<T>::min_exponent - 10;
    // Quotients among the denormals, also ones half-way between two.
    SAME(T, T(std::ldexp(a, tiny / 2) / std::ldexp(b, -tiny / 2)));
    SAME(T, T(std::ldexp(std::rint(a * 9), tiny - std::numeric_limits<T>::digits + 20) / (1024 * std::rint(b))));
    SAME(T, std::ldexp(a, b > -40 && b < 40 ? int(b * tiny / 8) : 3));
    SAME(T, fabs(a) < T(9e18) ? int64_t(a) : 0);
    SAME(T, a >= 0 && a < T(4e9) ? uint32_t(a) : 0);
    SAME(T, a > 1 ? T(1) : a > 0 ? a : T(0));
    compare<T>("frexp", 0, [] __device__(T a, T, T) { int e; T f = frexp(a, &e); return f + 4 * e; },
            [](T a, T, T) { int e; T f = std::frexp(a, &e); return f + 4 * e; });
    LIBRARY(T, 0, round), LIBRARY2(T, 0, fmod), LIBRARY2(T, 0, remainder);
    LIBRARY(T, 2, exp), LIBRARY(T, 2, exp2), LIBRARY(T, 2, expm1), LIBRARY(T, 3, log), LIBRARY(T, 2, log2),
            LIBRARY(T, 2, log1p);
    LIBRARY(T, 2, sin), LIBRARY(T, 2, cos), LIBRARY(T, 3, tan), LIBRARY(T, 3, asin), LIBRARY(T, 3, atan),
            LIBRARY(T, 3, tanh);
    LIBRARY(T, 2, cbrt), LIBRARY(T, 4, erf), LIBRARY2(T, 2, pow), LIBRARY2(T, 3, atan2), LIBRARY2(T, 2, hypot);
    NEAR(T, 2, rsqrt(a), T(1 / sqrtl(a)));
}

// `direction` is the value of the GPU's mode field.
template <int direction> __device__ float directed(float a, float b, float c) {
    asm volatile("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), %3\n"
                 "s_nop 2\n"
                 "v_fma_f32 %0, %0, %1, %2\n"
                 "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 0\n"
                 "s_nop 2" : "+v"(a) : "v"(b), "v"(c), "n"(direction));
    return a;
}

float rounded(int direction, float a, float b, float c) {
    fesetround(direction);
    volatile float source = a, result = fmaf(source, b, c);
    fesetround(FE_TONEAREST);
    return result;
}

__device__ float without_denormals(float a, float b) {
    asm volatile("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0\n"
                 "s_nop 2\n"
                 "v_mul_f32 %0, %0, %1\n"
                 "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3\n"
                 "s_nop 2" : "+v"(a) : "v"(b));
    return a;
}

extern "C" __device__ float __ockl_fdot2(Halves, Halves, float, bool);

// Hides from the compiler what the register holds.
__device__ Halves packed(Half low, Half high) {
    Halves both = {low, high};
    asm("" : "+v"(both));
    return both;
}

float flushed(float a) { return std::fpclassify(a) == FP_SUBNORMAL ? a * 0 : a; }

Half toward_zero(float a) {
    Half nearest = Half(a);
    return fabsf(nearest) > fabsf(a) ? AS(Half, uint16_t(AS(uint16_t, nearest) - 1)) : nearest;
}

// The sine of `turns`, exactly zero at each half turn.
float sine(long double turns) {
    turns = remainderl(turns, 1);
    return fabsl(turns) == 0.5 ? 0 : sinl(2 * M_PIl * turns);
}

int main() {
    exact<Half>(), exact<float>(), exact<double>();
    library<float>(), library<double>();

    BOTH(float, Half(a));
    SAME(float, (Floats{a, b} * Floats{c, c} + Floats{-b, a}).x - (Floats{a, b} * Floats{c, c} + Floats{-b, a}).y);
    EQUAL(Half, Half((Halves{a, b} * Halves{c, -a} + Halves{b, Half(2)}).y - (Halves{a, b} * Halves{c, -a} +
            Halves{b, Half(2)}).x),
          Half(Half(Half(b * -a) + Half(2)) - Half(Half(a * c) + b)));
    EQUAL(Half, fmaf(a, b, c), fmaf(a, b, c));
    EQUAL(Half, Half(fmaf(a, 1.5f, c)), Half(fmaf(a, 1.5f, c)));
    EQUAL(float, Half(__builtin_amdgcn_cvt_pkrtz(b, a)[1]), toward_zero(a));
    NEAR(Half, 1, __builtin_amdgcn_fdot2((Halves{a, b}), (Halves{c, c}), 0.25f, false),
            float(double(a) * double(c) + double(b) * double(c) + 0.25));
    // Constants, swizzles and negations fold into the instruction.
    NEAR(Half, 1, __builtin_amdgcn_fdot2(packed(a, b).yx, packed(c, a).xx, 0.25f, false),
            float(double(b) * double(c) + double(a) * double(c) + 0.25));
    NEAR(Half, 1, __builtin_amdgcn_fdot2((Halves{-packed(a, b).x, packed(a, b).y}), Halves(2), 0.25f, false),
            float(-2 * double(a) + 2 * double(b) + 0.25));
    NEAR(Half, 1, __ockl_fdot2((Halves{a, b}), (Halves{c, c}), 0.25f, false),
            float(double(a) * double(c) + double(b) * double(c) + 0.25));
    EQUAL(float, __builtin_amdgcn_fmed3f(a, -2, 3), a != a ? -2 : fminf(fmaxf(a, -2), 3));
    NEAR(float, 1, __builtin_amdgcn_sinf(a), sine(a));
    NEAR(float, 1, __builtin_amdgcn_cosf(a), sine(remainderl(a, 1) + 0.25));
    NEAR(float, 1, __builtin_amdgcn_exp2f(a), flushed(exp2l(a)));
    NEAR(float, 1, __builtin_amdgcn_logf(a), float(log2l(flushed(a))));
    EQUAL(float, directed<1>(a, b, c), rounded(FE_UPWARD, a, b, c));
    EQUAL(float, directed<2>(a, b, c), rounded(FE_DOWNWARD, a, b, c));
    EQUAL(float, directed<3>(a, b, c), rounded(FE_TOWARDZERO, a, b, c));
    EQUAL(float, without_denormals(a, b), flushed(flushed(a) * flushed(b)));
    return verdict();
}
