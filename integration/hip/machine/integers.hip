// Integer operations of every width, on the vector and the scalar unit.
#include "compare.h"

#define BOTH SAME_ON_BOTH_UNITS
#define ANYWHERE __host__ __device__
typedef short Shorts __attribute__((ext_vector_type(2)));
typedef unsigned short UnsignedShorts __attribute__((ext_vector_type(2)));
typedef signed char Bytes __attribute__((ext_vector_type(4)));
#define AS(T, value) __builtin_bit_cast(T, value)

template <class T> ANYWHERE T least(T a, T b) { return b < a ? b : a; }
template <class T> ANYWHERE T most(T a, T b) { return a < b ? b : a; }

template <class T> ANYWHERE T saturated(__int128 exact) {
    return T(most<__int128>(least<__int128>(exact, std::numeric_limits<T>::max()), std::numeric_limits<T>::min()));
}

template <class T> void any_width() {
    using U = std::make_unsigned_t<T>;
    using W = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    constexpr int N = 8 * sizeof(T);
    BOTH(T, T(W(a) * W(b) + W(c) - (W(a) ^ ~W(b)) + (W(b) & ~W(c))));
    BOTH(T, T(b == 0 || b == T(-1) ? c : a / b ^ a % b));
    BOTH(T, T(W(a) << (b & (N - 1)) ^ c >> (b & (N - 1))));
    BOTH(T, T(W(least(a, least(b, c))) + 3 * W(most(a, most(b, c))) + 5 * W(most(least(a, b), least(most(a, b), c)))));
    BOTH(T, (a < b) | (a <= c) << 1 | (a == b) << 2 | (b != c) << 3 | (b > c) << 4 | (c >= a) << 5 | (a < 31) << 6);
    BOTH(T, T((__int128(a) * (unsigned __int128)(b)) >> N));
    BOTH(T, __builtin_popcountll(U(a)) + 64 * (b ? __builtin_clzll(U(b)) : 9) + 4096 * (c ? __builtin_ctzll(U(c)) : 9));
    BOTH(T, float(a));
    SAME(T, double(a));
    if constexpr (N > 16) {
        EQUAL(T, T(__builtin_elementwise_add_sat(a, b) ^ __builtin_elementwise_sub_sat(b, c)),
              T(saturated<T>(__int128(a) + b) ^ saturated<T>(__int128(b) - c)));
    }
}

uint32_t permute(uint32_t a, uint32_t b, uint32_t selectors) {
    uint64_t both = uint64_t(a) << 32 | b;
    uint32_t result = 0;
    for (int at = 0; at < 32; at += 8) {
        uint8_t s = selectors >> at & 15;
        result |= uint8_t(s < 8 ? both >> 8 * s : s < 12 ? -(both >> (16 * (s - 8) + 15) & 1) : s == 12 ?
                0 : 255) << at;
    }
    return result;
}

template <class Element, class F> uint32_t sum(uint32_t a, uint32_t b, uint32_t c, F term) {
    for (int at = 0; at < 32; at += 8 * sizeof(Element)) c += term(Element(a >> at), Element(b >> at));
    return c;
}

__device__ uint32_t signed_dot(uint32_t a, uint32_t b, uint32_t c) {
#if defined(__GFX11__) || defined(__GFX12__)
    return __builtin_amdgcn_sudot4(true, a, true, b, c, false);
#else
    return __builtin_amdgcn_sdot4(a, b, c, false);
#endif
}

int main() {
    any_width<int8_t>(), any_width<uint8_t>(), any_width<int16_t>(), any_width<uint16_t>();
    any_width<int32_t>(), any_width<uint32_t>(), any_width<int64_t>(), any_width<uint64_t>();

    BOTH(uint32_t, __builtin_rotateleft32(a, b) ^ __builtin_bswap32(c) ^ __builtin_bitreverse32(b));
    BOTH(uint64_t, __builtin_rotateleft64(a, b) ^ __builtin_bswap64(c) ^ __builtin_bitreverse64(b));
    BOTH(uint32_t, (a >> 5 & 0x7ff) + (int(b << 9) >> 20) + ((a & b) | (~a & c)) + (a << 2) + ((b + c) << 3));
    BOTH(uint32_t, (a | 1u << (b & 31)) + (c & ~(1u << (b & 31))) + (a >> (c & 31) & 1 ? 7 : 9) +
            (((1u << (a & 31)) - 1) << (b & 31)));
    BOTH(uint32_t, uint64_t(a) * b + (uint64_t(c) << 31));
    BOTH(int32_t, uint64_t(int64_t(a) * b) + uint64_t(int64_t(c) * 77));
    BOTH(uint32_t, (a >> 8 & 255) * (b >> 16) + int8_t(c >> 16) * int16_t(a) + ((a & 0xffff) << 16 | b >> 16));
    BOTH(uint32_t, float(a >> 8 & 255) + float(b >> 24) + float(int8_t(c >> 16)));
    BOTH(uint32_t, (a & 0xffffff) * (b & 0xffffff) + c + uint32_t(uint64_t(a & 0xffffff) * (c & 0xffffff) >> 32));
    BOTH(uint32_t, uint64_t(int64_t(int(a << 8) >> 8) * (int(b << 8) >> 8)) + (int(c) < 0 ? -c : c));
    BOTH(uint64_t, uint64_t(((unsigned __int128)(a) << 64 | b) + ((unsigned __int128)(c) << 64 | a) >> 60));
    BOTH(uint64_t, uint64_t(((unsigned __int128)(a) << 64 | b) - ((unsigned __int128)(c) << 64 | a) >> 60));

    SAME(uint32_t, AS(uint32_t, (AS(UnsignedShorts, a) * AS(UnsignedShorts, b).yx +
            AS(UnsignedShorts, c)) << (AS(UnsignedShorts, b) & 15)));
    SAME(uint32_t, AS(uint32_t, __builtin_elementwise_max(AS(Shorts, a), AS(Shorts, b)) >> (AS(Shorts, c) & 15)));
    SAME(uint32_t, AS(uint32_t, __builtin_elementwise_add_sat(AS(Shorts, a), AS(Shorts, b).xx)));
    SAME(uint32_t, AS(uint32_t, __builtin_elementwise_sub_sat(AS(UnsignedShorts, a),
            __builtin_elementwise_min(AS(UnsignedShorts, b), UnsignedShorts(300)))));
    SAME(uint32_t, AS(uint32_t, __builtin_elementwise_min(AS(Bytes, a).wzyx, AS(Bytes, b)) ^ AS(Bytes, c) >> 3));
    SAME(int32_t, uint32_t(uint16_t(saturated<int16_t>(a))) | uint32_t(saturated<int16_t>(b)) << 16);

    auto distance = [](int a, int b) { return abs(a - b); };
    auto product = [](int a, int b) { return a * b; };
    EQUAL(uint32_t, __builtin_amdgcn_perm(a, b, c & 0x0f0f0f0f), permute(a, b, c));
    EQUAL(uint32_t, __builtin_amdgcn_alignbyte(a, b, c), uint32_t((uint64_t(a) << 32 | b) >> c % 4 * 8));
    EQUAL(uint32_t, __builtin_amdgcn_ubfe(a, b, c), a >> b % 32 & ((1u << c % 32) - 1));
    compare<uint32_t>("sad", 0, FUNCTION(__device__, uint32_t, __builtin_amdgcn_sad_u8(a, b, c)),
            [=](auto... all) { return sum<uint8_t>(all..., distance); });
    compare<uint32_t>("udot4", 0, FUNCTION(__device__, uint32_t, __builtin_amdgcn_udot4(a, b, c, false)),
            [=](auto... all) { return sum<uint8_t>(all..., product); });
    compare<uint32_t>("sdot4", 0, FUNCTION(__device__, uint32_t, signed_dot(a, b, c)),
            [=](auto... all) { return sum<int8_t>(all..., product); });
    return verdict();
}
