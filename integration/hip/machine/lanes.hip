// Operations across lanes, and atomics in each space.
#include "compare.h"

constexpr int BLOCK = 128;
int wave_size;

template <class F> __global__ void each_lane(const uint32_t* in, uint32_t* out, F function) {
    out[threadIdx.x] = function(in[threadIdx.x], threadIdx.x % warpSize);
}

// `host` gets the values of a whole wave and a lane's number.
template <class Device, class Host> void across(const char* name, Device device, Host host) {
    uint32_t *in = managed<uint32_t>(BLOCK), *out = managed<uint32_t>(BLOCK);
    std::mt19937 random(checks++);
    for (int i = 0; i < BLOCK; i++) in[i] = random();
    each_lane<<<1, BLOCK>>>(in, out, device);
    require(hipDeviceSynchronize());
    for (int i = 0; i < BLOCK; i++) {
        uint32_t expected = host(in + i - i % wave_size, i % wave_size);
        if (out[i] == expected) continue;
        printf("FAIL %s: work-item %d has %#x, not %#x\n", name, i, out[i], expected);
        failures++;
        return;
    }
}

#define ACROSS(device, ...) \
    across(#device, [] __device__(uint32_t v, int lane) -> uint32_t { return device; }, \
            [](const uint32_t* v, int lane) -> uint32_t { return __VA_ARGS__; })
#define DPP(old, control, rows, banks, zero) uint32_t(__builtin_amdgcn_update_dpp(old, v, control, rows, banks, zero))

int odd_values(const uint32_t* v, int end) {
    int count = 0;
    for (int lane = 0; lane < end; lane++) count += v[lane] & 1;
    return count;
}

__device__ uint32_t other_row(uint32_t v) {
#if defined(__GFX9__)
    return __shfl(v, __lane_id() ^ 31);
#else
    return __builtin_amdgcn_permlanex16(0, v, 0x89abcdef, 0x01234567, false, false);
#endif
}

// Keeps the compiler from merging two branches, and with them their address spaces.
template <int which> __device__ void keep_apart() { asm volatile("; %0" ::"n"(which)); }

enum Space { Global, Local, FlatGlobal, FlatLocal };

// One lane at a time does the atomic, and keeps what it returns. With `together`, all do it at once.
template <class T, class F> __global__ void in_turn(T* cell, const T* in, T* out, Space space, bool together,
        F function) {
    __shared__ T local;
    if (threadIdx.x == 0) local = *cell;
    T* flat = space == FlatLocal ? &local : cell;
    asm volatile("" : "+v"(flat));
    for (int turn = 0; turn < (together ? 1 : BLOCK); turn++) {
        __syncthreads();
        if (!together && turn != threadIdx.x) continue;
        T value = in[threadIdx.x];
        if (space == Global) out[threadIdx.x] = function(cell, value), keep_apart<0>();
        else if (space == Local) out[threadIdx.x] = function(&local, value), keep_apart<1>();
        else out[threadIdx.x] = function(flat, value);
    }
    __syncthreads();
    if (threadIdx.x == 0 && (space == Local || space == FlatLocal)) *cell = local;
}

template <class T, class Device, class Host> void atomic(const char* name, bool commutes, Device device, Host host) {
    T *in = managed<T>(BLOCK), *out = managed<T>(BLOCK), *cell;
    require(hipMalloc(&cell, sizeof(T)));
    std::mt19937_64 random(checks++);
    for (int i = 0; i < BLOCK; i++) in[i] = is_float<T> || i % 4 ? T(int(random() % 8) - 2) : T(random());
    for (int way = 0; way < (commutes ? 8 : 4); way++) {
        T expected = 3, found;
        require(hipMemcpy(cell, &expected, sizeof(T), hipMemcpyDefault));
        in_turn<<<1, BLOCK>>>(cell, in, out, Space(way % 4), way >= 4, device);
        require(hipMemcpy(&found, cell, sizeof(T), hipMemcpyDefault));
        bool right = true;
        for (int i = 0; i < BLOCK; i++) right &= way >= 4 || out[i] == expected, expected = host(expected, in[i]);
        if (right && found == expected) continue;
        printf("FAIL %s in way %d\n", name, way);
        failures++;
        return;
    }
}

#define ATOMIC(T, commutes, device, ...) \
    atomic<T>(#T " " #device, commutes, [] __device__(T* at, T v) -> T { return device; }, \
            [](T old, T v) -> T { return __VA_ARGS__; })

template <class T> void numeric_atomics() {
    ATOMIC(T, true, __hip_atomic_fetch_min(at, v, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT), std::min(old, v));
    ATOMIC(T, true, __hip_atomic_fetch_max(at, v, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT), std::max(old, v));
    if constexpr (is_float<T>) ATOMIC(T, true, unsafeAtomicAdd(at, v), old + v);
    if constexpr (is_float<T> || std::is_unsigned_v<T>) {
        ATOMIC(T, true, atomicAdd(at, v), old + v);
        ATOMIC(T, false, atomicExch(at, v), v);
    }
    if constexpr (std::is_unsigned_v<T>) {
        ATOMIC(T, true, __hip_atomic_fetch_sub(at, v, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT), old - v);
        ATOMIC(T, true, atomicAnd(at, ~v), old & ~v);
        ATOMIC(T, true, atomicOr(at, v), old | v);
        ATOMIC(T, true, atomicXor(at, v), old ^ v);
        ATOMIC(T, false, atomicCAS(at, v, (v + 1) % 5), old == v ? (v + 1) % 5 : old);
    }
}

int main() {
    require(hipDeviceGetAttribute(&wave_size, hipDeviceAttributeWarpSize, 0));
    ACROSS(__shfl(v, v >> 26, 32), v[(lane & 32) | (v[lane] >> 26 & 31)]);
    ACROSS(__shfl_xor(v, 5), v[lane ^ 5]);
    ACROSS(__shfl_up(v, 3, 16), v[lane % 16 < 3 ? lane : lane - 3]);
    ACROSS(__shfl_down(v, 19), v[lane + 19 < wave_size ? lane + 19 : lane]);
    ACROSS(v & 1 ? __builtin_amdgcn_ds_bpermute(4 * (lane ^ 1), v) : 7, v[lane] & 1 ?
            (v[lane ^ 1] & 1) * v[lane ^ 1] : 7);
    ACROSS(__builtin_amdgcn_ds_permute(4 * (lane ^ 9), v), v[lane ^ 9]);
    ACROSS(__builtin_amdgcn_ds_swizzle(v, 0x181f), v[lane ^ 6]);
    ACROSS(__builtin_amdgcn_ds_swizzle(v, 0x801b), v[lane ^ 3]);
    ACROSS(__builtin_amdgcn_readlane(v, 17), v[17]);
    ACROSS(lane > 4 ? __builtin_amdgcn_readfirstlane(v) : 0, lane > 4 ? v[5] : 0);
    ACROSS(__popcll(__ballot(v & 1)) + 100 * __all(v > 9) + 200 * __any(v < 9), odd_values(v, wave_size) + 100);
    ACROSS(__popcll(__ballot(v & 1) & ((1ull << __lane_id()) - 1)), odd_values(v, lane));
    ACROSS(DPP(0, 0xb1, 15, 15, false), v[lane ^ 1]);
    ACROSS(v + DPP(0, 0x112, 15, 15, true), v[lane] + (lane % 16 < 2 ? 0 : v[lane - 2]));
    ACROSS(DPP(9, 0x103, 15, 15, false), lane % 16 > 12 ? 9 : v[lane + 3]);
    ACROSS(v ^ DPP(0, 0x124, 5, 6, false), v[lane] ^ (lane & 16 || lane % 16 < 4 || lane % 16 > 11 ? 0 : v[lane - 4]));
    ACROSS(DPP(0, 0x140, 15, 15, false), v[lane ^ 15]);
    ACROSS(other_row(v), v[lane ^ 31]);
    ACROSS(__syncthreads_count(lane < 5), 5 * BLOCK / wave_size);

    numeric_atomics<int>(), numeric_atomics<unsigned>(), numeric_atomics<long long>(),
            numeric_atomics<unsigned long long>();
    numeric_atomics<float>(), numeric_atomics<double>();
    ATOMIC(unsigned, false, atomicInc(at, v), old >= v ? 0 : old + 1);
    ATOMIC(unsigned, false, atomicDec(at, v), old == 0 || old > v ? v : old - 1);
    return verdict();
}
