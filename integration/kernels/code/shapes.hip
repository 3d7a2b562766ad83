// One set of kernels in every form that device code ships in. Each takes buffers of 64 floats unless it says otherwise.
//
// build: shapes.hipfb targets=gfx942,gfx1100
// build: shapes.hsaco
// build: shapes-embedded.hipfb targets=gfx942 -fembed-bitcode=bitcode
// build: shapes.bc -fgpu-rdc
// build: shapes-19.bc clang=19 -fgpu-rdc -g
// build: shapes-O0.bc -fgpu-rdc -O0
// run: clang++-22 -x hip -nogpuinc -nogpulib --offload-arch=amdgcnspirv -use-spirv-backend -O2 -ffile-compilation-dir=. --offload-compress -cuid=shapes --cuda-device-only -c $source -o shapes-spirv.hipfb
#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE __attribute__((device))
#define LANE __builtin_amdgcn_workitem_id_x()

DEVICE float total;
__attribute__((constant)) float weights[4];

KERNEL restricted(const float* __restrict__ in, float* __restrict__ out, float* __restrict__ both, float scale) {
    out[LANE] = in[LANE] * scale;
    both[LANE] += scale;
}

KERNEL plain(const float* in, float* out, float* unused) { out[LANE] = in[LANE]; }

KERNEL cast_away(const float* in) { const_cast<float*>(in)[LANE] = 1; }

KERNEL either(float* a, float* b, const float* in, int which) { (which ? a : b)[LANE] = in[LANE]; }

KERNEL gather(const int* index, const float* in, float* out) { out[LANE] = in[index[LANE] & 63]; }

KERNEL walk(const float* in, float* out, int count) {
    float sum = 0;
    for (const float* at = in; at != in + count; ++at) sum += *at;
    *out = sum;
}

// The two calls must not be confused with each other.
DEVICE __attribute__((noinline)) static float* element(float* base) { return base + LANE; }
DEVICE __attribute__((noinline)) static void assign(float& to, const float& from) { to = from; }
KERNEL calls(float* in, float* out) { assign(*element(out), *element(in)); }

struct View {
    int count;
    const float* in;
    float* out;
};
KERNEL by_value(char tag, View view, double scale) { view.out[LANE] = view.in[LANE] * scale + tag; }

KERNEL as_integer(unsigned long out, const float* in) { *(float*)(out + 4 * LANE) = in[LANE]; }

// `table` holds the address of a buffer.
KERNEL through_table(float* const* __restrict__ table, const float* in) { table[0][LANE] = in[LANE]; }

KERNEL publishes(float** slot, float* buffer) { *slot = buffer; }

KERNEL polls(const volatile float* flag, float* out) { out[LANE] = flag[LANE]; }

KERNEL through_lds(const float* in, float* out) {
    __attribute__((shared)) float* shared;
    if (LANE == 0) shared = out;
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
    __builtin_amdgcn_s_barrier();
    shared[LANE] = in[LANE];
}

KERNEL through_array(float* a, float* b, int which) {
    float* choices[4] = {a, b, a, b};
    choices[(which + LANE) & 3][LANE] = 2;
}

KERNEL variables(float* out) {
    out[LANE] = weights[LANE & 3];
    total = 1;
}

KERNEL counts(unsigned* counter, const float* in) {
    __hip_atomic_fetch_add(counter, unsigned(in[LANE]), __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// A pointer that is taken apart, one that is moved by the distance to another, and one that goes round a recursion.
KERNEL halves(float* out) {
    unsigned long bits = (unsigned long)(out + LANE);
    unsigned low = __builtin_amdgcn_ds_bpermute(0, bits), high = __builtin_amdgcn_readfirstlane(bits >> 32);
    ((float*)((unsigned long)high << 32 | low))[LANE] = 1;
}

KERNEL rebased(float* base, float* out) { base[out - base + LANE] = 1; }

DEVICE __attribute__((noinline)) static float* swap_places(float* first, float* second, int times) {
    return times ? swap_places(second, first, times - 1) : first;
}
KERNEL recursive(float* a, float* b, int times) { swap_places(a, b, times)[LANE] = 1; }

KERNEL copies_struct(View* out, View view) { *out = view; }

// An integer argument is an index beside a pointer, and perhaps the pointer beside a loaded word.
KERNEL pitched(char* out, unsigned long pitch) { *(float*)((unsigned long)out + (pitch & 4) * LANE) = 1; }

KERNEL loaded_base(const unsigned long* table, unsigned long offset) { *(float*)(table[0] + (offset & 4)) = 1; }

KERNEL loaded_plus_distance(const unsigned long* table, char* begin, char* end) {
    *(float*)(table[0] + (end - begin)) = 1;
}
