// What generated and hand-written library kernels do, and compiled HIP seldom does.
#include "buffer.h"

#define X int(blockIdx.x * blockDim.x + threadIdx.x)
#define ADDRESS_SPACE(number) __attribute__((address_space(number)))

constexpr uint64_t ADDRESS_BITS = (1ul << 48) - 1;

// Each of the next four does what this does, where the grid covers n.
KERNEL global_copy(int* in, int* out, int n) {
    if (X < n) out[X] = in[X];
}

// A lane is turned off by an offset beyond the buffer.
KERNEL masked_copy(int* in, int* out, int n) {
    int offset = X < n ? 4 * X : 1 << 31;
    buffer_store(out, 0x7ffffffe, offset, 0, buffer_load(in, 0x7ffffffe, offset, 0));
}

// The buffer's size does the test.
KERNEL clipped_copy(int* in, int* out, int n) { buffer_store(out, 4 * n, 4 * X, 0, buffer_load(in, 4 * n, 4 * X, 0)); }

// Each workgroup has a descriptor of its own.
KERNEL tiled_copy(int* in, int* out, int n) {
    int first = blockIdx.x * blockDim.x, offset = X < n ? 4 * threadIdx.x : 1 << 31;
    buffer_store(out + first, 0x7ffffffe, offset, 0, buffer_load(in + first, 0x7ffffffe, offset, 0));
}

// The address of the arguments, and each pointer, is cut to 48 bits.
KERNEL cut_copy(int*, int*, int) {
    auto args = (const ADDRESS_SPACE(4) uint64_t*)(uint64_t(__builtin_amdgcn_kernarg_segment_ptr()) & ADDRESS_BITS);
    auto cut = [](uint64_t address) { return (ADDRESS_SPACE(1) int*)(address & ADDRESS_BITS); };
    if (X < int(args[2])) *cut(args[1] + 4l * X) = *cut(args[0] + 4l * X);
}

// The scalar offset moves the access, and may put it out of range.
KERNEL shifted_fill(int* out, int n, int shift) { buffer_store(out, 4 * n, 4 * X, 4 * shift, 1); }

// A descriptor without a format drops its stores.
KERNEL unbound_fill(int* out, int n) {
    __builtin_amdgcn_raw_buffer_store_b32(1, __builtin_amdgcn_make_buffer_rsrc(out, 0, 4 * n, 3 << 28), 4 * X, 0, 0);
}

// An optional input is chosen as a pointer or null, and then read without another test.
KERNEL optional_input(int* in, int* out, int n) {
    int* row = in ? in + n * blockIdx.x : nullptr;
    out[X] = row[threadIdx.x];
}

#if defined(__GFX9__)
KERNEL __launch_bounds__(64) through_lds(int* first, int* second, int* out, int n) {
    __shared__ int tile[128];
    __builtin_amdgcn_raw_ptr_buffer_load_lds(buffer(first, 4 * n), (ADDRESS_SPACE(3) void*)tile, 4, 4 * X, 0, 0, 0);
    __builtin_amdgcn_load_to_lds((ADDRESS_SPACE(1) void*)(second + X), (ADDRESS_SPACE(3) void*)(tile + 64), 4, 0, 0);
    __syncthreads();
    out[X] = tile[threadIdx.x] + tile[64 + threadIdx.x];
}

// Bit 3 of `skip` skips the move and the first store, and so decides where the second goes.
KERNEL skipping(int* first, int* second, int skip) {
    int offset = 4 * X;
    asm volatile("s_setvskip %3, 3\n"
                 "global_store_dword %0, %0, %1\n"
                 "v_add_u32 %0, 0x1000, %0\n"
                 "s_setvskip 0, 0\n"
                 "global_store_dword %0, %0, %2\n"
                 : "+v"(offset)
                 : "s"(first), "s"(second), "s"(skip)
                 : "memory");
}

// The mode register has the same switch.
KERNEL sets_mode(int* out, int mode) {
    asm volatile("s_setreg_b32 hwreg(HW_REG_MODE), %0\n s_nop 1" : : "s"(mode) : "memory");
    out[X] = 1;
}
#endif
