// The sequences that compilers and the maths library make of one operation, and a frame for random instructions.
// build: arithmetic.hipfb targets=simulated
// build: arithmetic-wave64.hipfb targets=gfx1100,gfx1201 -mwavefrontsize64
#include "lite.h"

#define ID (blockIdx.x * blockDim.x + threadIdx.x)
extern "C" __device__ double __ocml_sin_f64(double), __ocml_exp_f64(double);
extern "C" __device__ float __ocml_sin_f32(float), __ocml_exp_f32(float);

#define OPERATION(name, T, expression) \
    KERNEL name(const T* in, T* out) { \
        T a = in[2 * ID], b = in[2 * ID + 1]; \
        out[ID] = expression; \
    }

OPERATION(divide_f32, float, a / b)
OPERATION(divide_f64, double, a / b)
OPERATION(sqrt_f32, float, __builtin_sqrtf(a))
OPERATION(sqrt_f64, double, __builtin_sqrt(a))
OPERATION(sin_f32, float, __ocml_sin_f32(a))
OPERATION(sin_f64, double, __ocml_sin_f64(a))
OPERATION(exp_f32, float, __ocml_exp_f32(a))
OPERATION(exp_f64, double, __ocml_exp_f64(a))
OPERATION(multiply_f16, _Float16, a * b)
OPERATION(divide_i64, long, b == 0 || b == -1 ? 0 : a / b)

// Loads v1 to v255 from the lane's 1024 bytes, runs through a stretch that a test overwrites, and stores them back.
KERNEL __launch_bounds__(64) frame(unsigned* registers) {
    asm volatile(".set r, 1\n .rept 255\n global_load_dword v[r], v0, s[0:1] offset:4*r\n .set r, r + 1\n .endr\n"
                 ".fill 64, 4, 0xbf800007\n"
                 ".set r, 1\n .rept 255\n global_store_dword v0, v[r], s[0:1] offset:4*r\n .set r, r + 1\n .endr\n"
                 : : "{s[0:1]}"(registers), "{v0}"(threadIdx.x * 1024) : "v255", "memory");
}
