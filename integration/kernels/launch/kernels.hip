// Kernels for the launcher's tests. None has __restrict__, since the tests pass overlapping views.
#include "lite.h"

using u32 = uint32_t;

static __device__ u32 id() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL fill(u32* out, u32 value, u32 n) {
    if (id() < n) out[id()] = value + id();
}

KERNEL add(const u32* a, const u32* b, u32* out, u32 n) {
    if (id() < n) out[id()] = a[id()] + 3 * b[id()];
}

KERNEL accumulate(u32* sum, const u32* term, u32 n) {
    if (id() < n) sum[id()] = 5 * sum[id()] + term[id()];
}

// Write-only, but not overwritten.
KERNEL fill_where_odd(const u32* mask, u32* out, u32 value, u32 n) {
    if (id() < n && mask[id()] % 2) out[id()] = value;
}

KERNEL gather(const u32* index, const u32* from, u32* out, u32 n) {
    if (id() < n) out[id()] = from[index[id()] & 7];
}

// Everything but the border of a grid.
KERNEL fill_interior(u32* grid, u32 value, u32 width, u32 height) {
    u32 x = id(), y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= 1 && x < width - 1 && y >= 1 && y < height - 1) grid[y * width + x] = value;
}

struct Pair {
    const u32* from;
    u32* to;
    u32 n;
    u32 bias;
};

KERNEL copy_pair(Pair pair) {
    if (id() < pair.n) pair.to[id()] = pair.from[id()] + pair.bias;
}

KERNEL stash(u32** table, u32* pointer) { table[0] = pointer; }

KERNEL bump_through(u32* const* table, u32 n) {
    if (id() < n) table[0][id()] += 7;
}

// Unbounded, and never in the first 16 elements.
KERNEL mark_beyond(const u32* index, u32* out) {
    if (index[0] != 0) out[16 + uint64_t(index[0])] = 1;
}

KERNEL unguarded(u32* out) { out[id()] = 1; }

KERNEL take_every(const u32* from, u32* out, u32 step, u32 n) {
    if (id() < n) out[id()] = from[id() * step];
}

KERNEL fill_every(u32* out, u32 step) { out[id() * step] = 1; }

// With scalar loads.
KERNEL spread(const u32* from, u32* out, u32 n) {
    if (id() < n) out[id()] = from[blockIdx.x];
}

// The compiler loads four words for three.
KERNEL sum_three(const u32* from, u32* out) {
    using Three = u32 __attribute__((ext_vector_type(3)));
    Three three = *reinterpret_cast<const Three*>(from);
    out[0] = three.x + three.y + three.z;
}

KERNEL copy_where_odd(const u32* mask, const u32* from, u32* out) {
    if (mask[id()] % 2) out[id()] = from[id()];
}

KERNEL or_into(u32* flags, u32 bits) { atomicOr(flags, bits << threadIdx.x); }

KERNEL or_through(u32* const* table, u32 bits) { atomicOr(table[0], bits << threadIdx.x); }

__constant__ u32 scale;
__device__ u32 total;

KERNEL add_scaled(const u32* term) { total += scale * term[0]; }

KERNEL take_ticket(u32* ticket) {
    static u32 next;
    *ticket = next++;
}

template <class T> __global__ void twice(T* values) { values[id()] *= 2; }
template __global__ void twice<int>(int*);
template __global__ void twice<float>(float*);

__global__ void negate(int* values) { values[id()] = -values[id()]; }

__global__ void scale_by(float factor, float* values, long n) {
    if (id() < n) values[id()] *= factor;
}
