// Runs the same function on the device and on the host, over edge cases and seeded random values.
#pragma once
#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <random>
#include <type_traits>

constexpr int COUNT = 1 << 13;
inline int failures = 0, checks = 0;

inline void require(hipError_t status) {
    if (status == hipSuccess) return;
    printf("FAIL %s\n", hipGetErrorString(status));
    exit(1);
}

template <class T> T* managed(size_t count) {
    T* values;
    require(hipMallocManaged(&values, count * sizeof(T)));
    return values;
}

template <class T> uint64_t bits(T value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    return bits;
}

template <class T> constexpr bool is_float = !std::is_integral_v<T>;

// One of 16 edge cases.
template <class T> T edge(int which) {
    constexpr int size = sizeof(T), fraction = size == 2 ? 10 : size == 4 ? 23 : 52;
    constexpr uint64_t sign = 1ull << (8 * size - 1), normal = 1ull << fraction, infinity = sign - normal;
    constexpr uint64_t one = (infinity >> 1) & infinity;
    const uint64_t floats[] = {0, 1, normal - 1, normal, one, infinity - 1, infinity, infinity | normal >> 1};
    const uint64_t integers[] = {0, 1, 2, 31, 32, 255, sign - 1, sign / 3};
    uint64_t pattern = is_float<T> ? floats[which / 2] |
            (which % 2 ? sign : 0) : integers[which / 2] ^ -uint64_t(which % 2);
    T value;
    memcpy(&value, &pattern, size);
    return value;
}

// Operand number `place`: every combination of edge cases, then any bits, then values of a modest size.
template <class T> T operand(int index, int place, std::mt19937_64& random) {
    if (index < 4096) return edge<T>(index >> 4 * place & 15);
    uint64_t pattern = random();
    T value;
    memcpy(&value, &pattern, sizeof value);
    if constexpr (is_float<T>) {
        if (value != value) return 1;
        return index % 2 ? value : T(std::ldexp(double(int64_t(random())), -58 - int(random() % 8)));
    } else {
        return index % 2 ? value : value >> random() % (8 * sizeof(T));
    }
}

template <class T> bool agree(T found, T expected, int ulps) {
    if constexpr (is_float<T>) {
        if (expected != expected || found != found) return expected != expected && found != found;
        if (ulps && std::fabs(double(found) - double(expected)) <= ulps * double(edge<T>(2))) return true;
    }
    return std::max(bits(found), bits(expected)) - std::min(bits(found), bits(expected)) <= uint64_t(ulps);
}

// With `uniform`, each workgroup does one item, so that the scalar unit computes it.
template <bool uniform, class T, class R, class F>
__global__ void apply(const T* __restrict__ in, R* __restrict__ out, F function) {
    int i = uniform ? blockIdx.x : blockIdx.x * 256 + threadIdx.x;
    out[i] = function(in[3 * i], in[3 * i + 1], in[3 * i + 2]);
}

template <class T, bool uniform = false, class Device, class Host>
void compare(const char* name, int ulps, Device device, Host host) {
    using R = decltype(host(T(), T(), T()));
    static T* in = [] {
        std::mt19937_64 random(1);
        T* in = managed<T>(3 * COUNT);
        for (int i = 0; i < 3 * COUNT; i++) in[i] = operand<T>(i / 3, i % 3, random);
        return in;
    }();
    R* out = managed<R>(COUNT);
    apply<uniform><<<uniform ? COUNT : COUNT / 256, uniform ? 1 : 256>>>(in, out, device);
    require(hipDeviceSynchronize());
    checks++;
    for (int i = 0; i < COUNT; i++) {
        T a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2];
        if (agree(out[i], host(a, b, c), ulps)) continue;
        printf("FAIL %s: %#lx %#lx %#lx gives %#lx, not %#lx\n", name, bits(a), bits(b), bits(c), bits(out[i]),
                bits(host(a, b, c)));
        failures++;
        break;
    }
    require(hipFree(out));
}

#define FUNCTION(where, T, ...) [] where(T a, T b, T c) { return __VA_ARGS__; }
// The device's expression must give the host's, to within `ulps`.
#define NEAR(T, ulps, device, ...) compare<T>(#T " " #device, ulps, FUNCTION(__device__, T, device), \
        FUNCTION(, T, __VA_ARGS__))
#define EQUAL(T, device, ...) NEAR(T, 0, device, __VA_ARGS__)
#define SAME(T, ...) EQUAL(T, (__VA_ARGS__), __VA_ARGS__)
#define SAME_ON_BOTH_UNITS(T, ...) \
    SAME(T, __VA_ARGS__);          \
    compare<T, true>("uniform " #T " " #__VA_ARGS__, 0, FUNCTION(__device__, T, __VA_ARGS__), \
            FUNCTION(, T, __VA_ARGS__))

inline int verdict() {
    printf("%s %d of %d\n", failures ? "FAIL" : "PASS", checks - failures, checks);
    return failures != 0;
}
