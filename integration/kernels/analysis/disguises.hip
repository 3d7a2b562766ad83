// Kernels that come to a buffer by ways that no sum of a pointer and an index shows.
// build: disguises.hipfb targets=gfx90a,gfx1201
// build: disguises-19.hipfb clang=19 targets=gfx1100 -O2
#include "lite.h"

#define T int(threadIdx.x)
#define OUTLINED __device__ __attribute__((noinline))

// Keeps the compiler from seeing through a value. It leaves no instruction.
template <class Value> LITE_INLINE Value hidden(Value value) {
    asm volatile("" : "+v"(value));
    return value;
}

KERNEL distance_as_double(char* a, char* b) { a[long(double(uintptr_t(b)) - double(uintptr_t(a))) + T] = 1; }

KERNEL stored_as_double(double* slot, char* kept) { *slot = double(uintptr_t(kept)); }

KERNEL stored_as_denormal(double* slot, char* kept) { *slot = __builtin_bit_cast(double, kept) * 2; }

KERNEL bit_by_bit(char* a, char* b) {
    uintptr_t rebuilt = 0;
#pragma nounroll
    for (int bit = 0; bit < 48; bit++)
        if (hidden(uintptr_t(b) >> bit & 1)) rebuilt = hidden(rebuilt | 1ul << bit);
    a[(rebuilt - uintptr_t(a)) / 2 * 2 + T] = 1;
}

KERNEL searched(char* a, char* b) {
    while (hidden(a) < b) a += 512;
    a[T] = 1;
}

KERNEL looked_up(char* out, unsigned char* digits, char* kept) { out[T] = digits[uintptr_t(kept) >> 8 * (T % 8) & 255]; }

KERNEL only_tested(char* out, char* optional) {
    if (optional && uintptr_t(optional) % 16 == 0) out[T] = 1;
}

OUTLINED void store_relative(volatile long* distance) { ((int*)distance + *distance)[T] = 1; }

KERNEL relative_to_local(int* out) {
    volatile long distance;
    distance = (long(out) - long(&distance)) >> 2;
    store_relative(hidden(&distance));
}

KERNEL relative_to_shared(int* out) {
    __shared__ long distance;
    distance = (long(out) - long(&distance)) >> 2;
    __syncthreads();
    store_relative(hidden(&distance));
}

OUTLINED void store_at(int* array, int index) { array[index] = 1; }

KERNEL indexed_shared(int* index) {
    __shared__ int array[256];
    store_at(hidden(&array[0]), index[T]);
}

KERNEL scaled_beside_local(int* index, uintptr_t scaled) {
    int local[64];
    int* volatile targets[2] = {local, (int*)(scaled >> 4)};
    targets[index[0] & 1][T] = 1;
}

KERNEL null_as_base(long* handles, int* base) { hidden(T & 1 ? base : nullptr)[handles[T & 1]] = 1; }

KERNEL scaled_in_loop(int* out, int rounds) {
    int at = 0;
    uintptr_t address = uintptr_t(&at);
#pragma nounroll
    for (int round = 0; round < rounds; round++) address = hidden(hidden(address * 4) >> 2);
    *(int*)(hidden(address * 2) >> 1) = 100;
    __syncthreads();
    out[at + T] = 1;
}

KERNEL local_as_double(int* out) {
    int at = 0;
    *(int*)uintptr_t(hidden(double(uintptr_t(&at)))) = 100;
    __syncthreads();
    out[at + T] = 1;
}

LITE_INLINE unsigned high(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }

// The compiler's own sequence, with a choice of its Newton step and of its rounds of correction.
LITE_INLINE unsigned divide(unsigned x, unsigned y, unsigned negated, int rounds) {
    unsigned inverse = __builtin_amdgcn_rcpf(float(y)) * 0x1.fffffcp31f;
    inverse += high(inverse, negated * inverse);
    unsigned quotient = high(x, inverse), rest = x - quotient * y;
    for (int round = 0; round < rounds; round++)
        if (rest >= y) quotient++, rest -= y;
    return quotient;
}

KERNEL uncorrected(char* out, unsigned y) { out[divide(T + y, y, -y, 0)] = 1; }
KERNEL corrected_once(char* out, unsigned y) { out[divide(T + y, y, -y, 1)] = 1; }
KERNEL wrong_step(char* out, unsigned y, unsigned other) { out[divide(T + y, y, other, 2)] = 1; }
KERNEL divided(char* out, unsigned y) { out[(T + y) / y] = 1; }

KERNEL optional_table(int* direct, int** table, int use_table) { (use_table ? table[blockIdx.x] : direct)[T] = 1; }

KERNEL optional_call(int* out, void (**callback)(), int wanted) {
    out[T] = 1;
    if (wanted) (*callback)();
}

KERNEL optional_instruction(int* out, const int* __restrict__ in, int wanted) {
    out[T] = in[T];
    if (wanted) asm volatile(".long 0xffffffff");
}

using long2 = long __attribute__((ext_vector_type(2)));
extern "C" __device__ long2 __ockl_hostcall_preview(unsigned, long, long, long, long, long, long, long, long);

KERNEL asks_the_host() { *(int*)__ockl_hostcall_preview(1, 0, 0, 0, 0, 0, 0, 0, 0).x = 1; }

KERNEL prints(int number) { __builtin_printf("%d\n", number); }

__device__ unsigned flags;
__device__ unsigned* managed_flags;

KERNEL or_in_variable() { atomicOr(&flags, 1); }
KERNEL or_through_variable() { atomicOr(managed_flags, 1); }
KERNEL or_through_table(unsigned** table) { atomicOr(table[0], 1); }
KERNEL or_at_index(unsigned* flags, int* index) { atomicOr(flags + index[T], 1); }
