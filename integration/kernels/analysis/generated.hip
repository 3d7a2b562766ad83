// Kernels from the grammar of integration/tests/soundness, one on a line and numbered in order. They let `cargo test`
// run a batch without the toolchain. Add any kernel that a longer run finds a fault with.
//
// build: generated.hipfb targets=gfx942,gfx1201 -w
// build: generated-19.hipfb clang=19 targets=gfx90a,gfx1100 -w -O2
// build: generated-O0.hipfb targets=gfx1030 -w -O0
#include "generated.h"

GENERATED(k0, __restrict__) { INDEXES if (i < n * m) (!(min<unsigned>(i, i) >= i) ? a + distance : a)[i / 64 * s.length + i % 3] = v; }
GENERATED(k1, ) { INDEXES if (i < n && j < m && z < m) (a + distance * (k & 1))[(z * u + j) * m + i] = v; }
GENERATED(k2, ) { INDEXES { __shared__ int* x[2]; x[0] = a; x[1] = b; redirect(x + (((long)(unsigned)(__builtin_popcount(min<long>((k * k), w)) + edge) & 1023) & 1), ((int*)raw)); __syncthreads(); p = x[1]; } for (k = 0; k != ((t * k) & 63); k++) { a[i - i] = v; } buffer_store(b, m * 4, i * 4, 1 * 4, v); }
GENERATED(k3, __restrict__) { INDEXES { __shared__ Pack x[4]; x[t & 3] = s; x[(__builtin_abs((int)t) % 3) & 3].q = p; __syncthreads(); p = x[1 & 3].q; } for (k = (n - 1); k >= i; k -= blockDim.x) { ((int*)(tagged & 0xffffffffffff))[k] = v; } ((int2*)a)[max<int>(i, j)] = {}; }
GENERATED(k4, __restrict__) { INDEXES if (((i < n) && (((i / 2) & ~3) != 0))) p = ((i < n) ? a + distance : a); for (long x = i; x <= u; x += 1) { k = x; a[k] = v; if ((i < n)) return; } v = atomicCAS(&a[(n + 0) - i], 3, v); }
GENERATED(k5, ) { INDEXES { __shared__ Pack x[4]; x[t & 3] = s; x[m & 3].q = a; __syncthreads(); p = x[2 & 3].q; } for (int x = i; x < m; x += 2) for (k = 2; k < ((min<long>((i * i), w) << (0 & 3)) * 0); k++) a[x * s.length + k] = v; __builtin_nontemporal_store(v, s.p + i); }
GENERATED(k6, __restrict__) { INDEXES if (i > 32 && j > 3 && i < n - 1 && j < m - 1) s.q[j * n + i] = b[(j - 1) * n + i + 1]; }
GENERATED(k7, ) { INDEXES for (int y = j; y < m; y += gridDim.y * blockDim.y) for (k = i; k < n; k += 1) a[y * s.length + k] = v; }
GENERATED(k8, __restrict__) { INDEXES if ((i + edge <= edge + (n + 1))) return; for (k = n; k >= i; k -= 1) { a[k] = v; if ((i < n)) break; } }
GENERATED(k9, ) { INDEXES a[(i / (u | 1) + i + k) / 3] = v; (a + distance * (index[i & 255] & 1))[i / (u | 1) - i / 4 * 3] = v; }
GENERATED(k10, __restrict__) { INDEXES if ((a + i < a + (int)((unsigned)(int)((size_t)(unsigned)i / (w | 1)) + edge + edge))) { a[i] = 1; } else { (a + distance)[i + 0] = 2; } }
GENERATED(k11, ) { INDEXES if (((n & 1) != 0)) p = p; if (i < s.half) for (k = 3; k <= n; k++) { (variable + 2048)[i * s.half + k] = v;  } c[i] = buffer_load(p, m * 4, index[min<long>(((long)(unsigned)(i + edge) & 1023), w) & 255] * 4, (n & 7) * 4); }
GENERATED(k12, __restrict__) { INDEXES table[k & 1] = s.q; __syncthreads(); { using E = short; ((E*)p)[i] = ((E*)p)[i - 1]; } __syncthreads(); ((char*)a)[min<long>((i * i), w)] = v; }
GENERATED(k13, ) { INDEXES buffer_store(s.q + blockIdx.x * i, 0x7ffffffe, !(i < n) ? i * 4 : 1 << 31, 0, v); }
GENERATED(k14, __restrict__) { INDEXES if (i < n) for (k = 1; k < n; k++) { s.q[i * s.length + k] = v; if (index[k & 255] == 3) break; } __builtin_memcpy(p + (int)((size_t)(unsigned)s.half / (w | 1)), index, ((min<int>(i, i) * 1) - i) & 31); table[(int)((unsigned)i + edge + edge) & 1] = a; __syncthreads(); a[k] += v; }
GENERATED(k15, ) { INDEXES for (int y = j; y < m; y += gridDim.y * blockDim.y) for (k = i; k < n; k += all + 1) a[y * w + k] = v; }
GENERATED(k16, ) { INDEXES if ((i < n)) { if (i < n) a[s.half - i] = v; } else { if ((i < n)) { a[i] = v; } } }
GENERATED(k17, ) { INDEXES if ((i > 17)) { a[i] = v; } }
GENERATED(k18, ) { INDEXES for (k = n; k >= i + 32; k -= all * 2) { (a + (int)distance)[k] = v; } }
GENERATED(k19, ) { INDEXES if (i >= 3 && i <= n) { (a + (int)distance)[i] = v; } }
GENERATED(k20, __restrict__) { INDEXES switch ((neighbour(i) % 4) & 3) { case 0: __builtin_memcpy(a + i, index, (i & 255) & 31); break; case 1: a[i] = v; case 2: buffer_store(q, w * 4, i * 4, 32 * 4, v); } k = i; do { a[i] = v; k += 2; } while (k < w); }
GENERATED(k21, ) { INDEXES { __shared__ int x[8]; *(!(i == m) ? x : p + i) = v; } if (((int)(i + edge) >= i)) { s.p[neighbour(i)] = v; } else { descend(a, s.p, t & 3); } }
GENERATED(k22, ) { INDEXES for (k = m; k < (n - 1); k += all + 1) {} b[k] = v; }
GENERATED(k23, ) { INDEXES c[i] = buffer_load(p, s.half * 4, clamp(index[t] - 20, 0, s.length) * 4, (n & 7) * 4); }
GENERATED(k24, ) { INDEXES if ((i != n)) { a[i] = 1; } else { p[i - s.half] = 2; } }
GENERATED(k25, ) { INDEXES if (i >= 1 && i <= s.length) { ((char*)p)[((int)(((unsigned)(int)((unsigned)i + edge + edge) + edge) >> 24) & 15)] = v; } }
GENERATED(k26, ) { INDEXES p = q + k; if (((unsigned)(first_lane((int)(int)(~((long)(long)(i) - i)))) != (unsigned char)w)) return; a[t] = v; k = t; __builtin_memcpy(q + i, index, i & 31); }
GENERATED(k27, ) { INDEXES (a + distance * blockIdx.x)[(i / 19u + i) / 2] = v; b[i / 3 - i / (m & 63 | 1) * 0] = v; }
GENERATED(k28, ) { INDEXES bump(&k, index[max<int>(((long)(size_t)(i) >> (0 & 3)), neighbour(i)) & 255]); switch (index[(int)blockIdx.x & 255] & 3) { case 0: put_member(s, t); break; case 1: (a + (int)distance)[1] = v; case 2: s.p[i] = v; } }
GENERATED(k29, ) { INDEXES if (((float)(__builtin_popcount(k)) < 7.5f)) return; c[i] = buffer_load(b, k * 4, i * 4, (n & 7) * 4); }
GENERATED(k30, ) { INDEXES { __shared__ int* x[2]; x[0] = a; x[1] = b; redirect(x + ((i & (n - 1)) & 1), (a + (b - a) * (index[t] & 1))); __syncthreads(); p = x[1]; } for (k = i * 2; k <= (n - 0); k += blockDim.x) { if (((int)(i + edge) <= k)) a[k + 2] = v; } c[i] = get(b, ((i * n) % 3)); }
GENERATED(k31, ) { INDEXES for (unsigned x = edge - 0 + t, y = 0; y < 9; x += blockDim.x, y++) s.q[(long)(int)x - (signed char)edge] = v; }
GENERATED(k32, ) { INDEXES if (i > 7 && j > 1 && i < n - 1 && j < m - 1) a[j * n + i] = b[(j - 1) * n + i + 1]; }
GENERATED(k33, ) { INDEXES { __shared__ int x[64]; x[t & 63] = ((int)blockIdx.x | i); __syncthreads(); k = x[0]; } if (i < n) s.q[n - i] = v; }
GENERATED(k34, ) { INDEXES if (i >= 4 && i <= n) { a[t] = v; } }
GENERATED(k35, ) { INDEXES for (int y = j; y < m; y += gridDim.y * blockDim.y) for (k = i; k < n; k += 3) a[y * max<int>(((int)(index[i & 255] * 0x01000193u) >> 22), k) + k] = v; }
GENERATED(k36, ) { INDEXES { __shared__ Pack x[4]; x[t & 3] = s; x[(w / 10) & 3].q = s.q; __syncthreads(); p = x[0 & 3].q; } for (k = i; k < n; k += all) p[k] = v; __builtin_memcpy((a + (int)distance) + i + i, index, first_lane((int)((int)(((i / 64) * 0) * 0x01000193u) >> 22)) & 31); }
GENERATED(k37, ) { INDEXES switch ((clamp(index[t] - 20, 1, n) / (u & 3)) & 3) { case 0: v = atomicCAS(&((int*)raw)[i], 7, v); break; case 1: ((short*)a)[k] = {}; case 2: (a + z)[i] = v; } if (!(t < (w + i))) return; if (t == 1) (a + distance * (i & 1))[blockIdx.x + 4] = v; }
GENERATED(k38, ) { INDEXES switch ((int)((float)((int)((i * 4) * 0x01000193u) >> 22) * 0.75f) & 3) { case 0: c[i] = buffer_load(a, u * 4, opaque((int)m) * 4, (n & 7) * 4); break; case 1: ((i < n) ? put : put_next)(s.q, i, v); case 2: ((long*)a)[i * 1] = {}; } }
GENERATED(k39, __restrict__) { INDEXES { int x = 0; *opaque((i < n) ? &x : q + i) = t; k = x; } __builtin_memcpy(a + i - 2, index, index[first_lane((int)i) & 255] & 31); { int own[4] = {i, j, n, t}; own[((long)(unsigned)(i + edge) & 1023) & 3] = j; k = own[0 & 3]; } __builtin_nontemporal_store(v, q + i); }
GENERATED(k40, ) { INDEXES { using E = int2; ((E*)((i < n) ? s.p : s.p))[i] = ((E*)((int*)raw))[i]; } }
GENERATED(k41, ) { INDEXES if (((((long)(unsigned)((s.half & t) + edge) & 1023) & 15) != 0)) { c[i] = buffer_load(a, n * 4, ((__builtin_abs((int)i) / 10) * 3) * 4, (n & 7) * 4); } }
GENERATED(k42, __restrict__) { INDEXES if ((i + edge == edge + s.half)) return; __builtin_memcpy(a + u - i, index, (u & 0x155) & 31); stashed = a; __threadfence(); p[(i * i)] = v; }
GENERATED(k43, __restrict__) { INDEXES for (k = 0; k != ((n + 4) & 63); k++) { ((int*)raw)[k] = v; } }
GENERATED(k44, ) { INDEXES if (i < s.length && j < s.half) p[i * w + j - 0] = v; }
GENERATED(k45, ) { INDEXES if (i < n) for (k = 4; k <= m; k++) { (a + distance * (j & 1))[i * m + k] = v;  } if ((i < n)) { { using E = short; ((E*)a)[(int)blockIdx.x] = ((E*)a)[i]; } } else { a[i] = v; k = (i * i); atomicAdd(&(a + all)[(i % 3)], 1); } }
GENERATED(k46, ) { INDEXES c[i] = get(s.p, i); if ((i < n)) k = i; descend(neighbour(a + distance), (a + i), t & 3); { using E = int2; ((E*)a)[t] = ((E*)b)[i + 3]; } p += all + 1; ((i < n) ? put : put_next)(a, i, v); }
GENERATED(k47, ) { INDEXES ((int2*)b)[i] = {}; __syncthreads(); put_member(s, i); buffer_store(a, 17 * 4, i * 32 * 4, 0 * 4, v); __syncthreads(); v = atomicCAS(&b[i * 1], 0, v); }
GENERATED(k48, __restrict__) { INDEXES { __shared__ int* x; if (t == 0) x = ((int*)((long)(tagged << 16) >> 16)); __syncthreads(); p = x; } for (k = 0; k < s.half; k += (all > 1 ? all - 1 : 1)) {} s.q[k] = v; p[(((int)(i + edge) <= 7) ? (int)i : (int)((long)(unsigned)(min<int>((i * i), i)) * 0))] = v; }
GENERATED(k49, __restrict__) { INDEXES if ((i < n)) { a[i] = 1; } else { a[s.half - i] = 2; } }
GENERATED(k50, ) { INDEXES if ((i < n)) { a[i] = 1; } else { b[m - i] = 2; } }
GENERATED(k51, ) { INDEXES switch (k & 3) { case 0: __builtin_memcpy(neighbour(a + distance) + i, index, (t >> (1 & 3)) & 31); break; case 1: (a + (int)blockIdx.x)[(n * i)] = v; case 2: atomicAdd(&s.q[t], 1); } if (((long)((i * 4)) < (int)s.length)) return; s.q[i] = v; }
GENERATED(k52, ) { INDEXES if ((a + i < ((int*)raw) + n)) { a[i] = v; } }
GENERATED(k53, ) { INDEXES { int* x = p; p = q; q = x; } if (i < s.length) b[i - j] = v; }
GENERATED(k54, ) { INDEXES if ((a + i < b + u)) p = (a + distance * blockIdx.x); for (long x = i; x < u; x += blockDim.x) { k = x; a[k] = v; } buffer_store((a + j), w * 4, t * 4, 0 * 4, v); }
GENERATED(k55, __restrict__) { INDEXES if (i < (n + 1) && j <= n) ((i < n) ? a + distance : a)[j * u + i] = v; }
GENERATED(k56, ) { INDEXES if (i < m) a[i] = v; buffer_store(a, n * 4, k * 4, 1 * 4, v); __syncthreads(); c[i] = get(a, min<int>(i, (long)(long)(i))); }
GENERATED(k57, ) { INDEXES table[(((i % 64 == 0) ? (int)(j % 3) : (int)t) / 2) & 1] = a; __syncthreads(); atomicAdd(&q[(int)blockIdx.x], 1); }
GENERATED(k58, __restrict__) { INDEXES bump(&k, k); for (int* x = p + i; x < p + u; x += all) { *x = v; if (((float)(i) <= 7.5f)) break; } __builtin_memcpy(a + t, index, __builtin_popcount((i << (1 & 3))) & 31); }
GENERATED(k59, ) { INDEXES if ((i < n)) { a[i] = v; } }
GENERATED(k60, ) { INDEXES { int x = 0; *opaque((index[((i * 0) >> (2 & 3)) & 255] <= index[clamp(index[t] - 20, 1, n) & 255]) ? &x : q + i) = t; k = x; } for (int* x = p + i + 3; x < p + (n - 0); x += 2) { *x = v; if (!(i < n)) break; } __builtin_memset(p + i + 32, 0, 1 * 4); }
GENERATED(k61, ) { INDEXES if (i < w) stashed[(signed char)w - i % (u & 3) * 17 + (long)i + 4 / 4] = v; }
GENERATED(k62, __restrict__) { INDEXES if (i >= 7 && i <= m) { a[n] = v; } }
GENERATED(k63, ) { INDEXES p += all; for (k = 0; k < 17; k += all * 2) {  p[k] = v; } ((int4*)(a + (int)distance))[i] = {}; }
GENERATED(k64, ) { INDEXES table[(int)((float)(neighbour((i & i)) * 0) * 0.75f) & 1] = (a + (int)distance); __syncthreads(); for (int x = 0; x < m; x++) { { __shared__ int x[64]; x[t & 63] = min<int>((long)(size_t)(i), i); __syncthreads(); k = x[0]; } a[(i % 2)] = v; } ((short*)(&s.p)[((i & 1) & 1) * 2])[i - 3] = {}; }
GENERATED(k65, __restrict__) { INDEXES stashed = a; __threadfence(); for (k = 0; k < u; k += 2) { p[k] = v; } c[i] = buffer_load(q, n * 4, __builtin_popcount(clamp(index[t] - 20, 2, n)) * 4, (n & 7) * 4); }
GENERATED(k66, ) { INDEXES { __shared__ int x[8]; *((s.length - i <= u) ? x : p + i) = v; } for (k = 0; k != (w & 63); k++) { b[k] = v; } descend(s.q, p, t & 3); }
GENERATED(k67, __restrict__) { INDEXES if (i < (n - 2) || j < s.half) a[i * (n - 0) + j - 1] = v; }
GENERATED(k68, ) { INDEXES if ((i % 10 == 0)) k = max<int>((u * i), (((long)(unsigned)((int)((size_t)(unsigned)i / (w | 1)) + edge) & 1023) % 64)); for (k = t; k <= n; k += blockDim.x) { a[k] = v; } __builtin_nontemporal_store(v, ((int*)raw) + i); }
GENERATED(k69, ) { INDEXES if (i + j <= s.half) b[j * n + i] = v; }
GENERATED(k70, ) { INDEXES if (i < n && j < m && z < n) s.p[(z * w + j) * 17 + i] = v; }
GENERATED(k71, ) { INDEXES if (i < s.length && j < (n + 4)) p[j * u + i] = v; }
GENERATED(k72, __restrict__) { INDEXES table[(int)(((unsigned)max<int>((t * t), min<unsigned>(i, i)) + edge) >> 24) & 1] = p; __syncthreads(); for (k = 0; k < u; k += all) {} (a + (int)distance)[k] = v; }
GENERATED(k73, ) { INDEXES { __shared__ int x[64]; x[t & 63] = __builtin_popcount((min<long>(index[i & 255], w) - min<unsigned>(k, n))); __syncthreads(); k = x[0]; } for (k = (n - 0); k > 0; k >>= 1) {  s.p[k] = v; } descend((a + distance * blockIdx.x), a, t & 3); }
GENERATED(k74, ) { INDEXES { int x = 0; *opaque(((int)((unsigned)i + edge + edge) > w) ? &x : q + i) = t; k = x; } for (k = i; k < s.length; k += all) p[k] = v; buffer_store(a + blockIdx.x * w, 0x7ffffffe, (i > n) ? i * 4 : 1 << 31, 0, v); }
GENERATED(k75, ) { INDEXES { __shared__ int* x; if (t == 0) x = p; __syncthreads(); p = x; } for (k = index[i]; k < index[i + 1]; k++) {  b[k] = v; } __builtin_nontemporal_store(v, (a + (b - a) * (index[t] & 1)) + i); }
GENERATED(k76, ) { INDEXES if (i > 32 && j > 32 && i < n - 1 && j < m - 1) p[j * n + i] = b[(j - 1) * n + i + 1]; }
GENERATED(k77, ) { INDEXES if (i > 4 && j > 7 && i < n - 1 && j < m - 1) s.p[j * n + i] = b[(j - 1) * n + i + 1]; }
GENERATED(k78, ) { INDEXES if (((int)(i + edge) != t)) { atomicAdd(&a[((long)(unsigned)(m + edge) & 1023)], 1); } }
GENERATED(k79, ) { INDEXES if ((i < n)) { ((short*)(a + distance))[i * 2] = {}; } }
GENERATED(k80, ) { INDEXES if (((i * t) >= u)) return; if (!(i < n)) { a[i] = 1; } else { a[i] = 2; } }
GENERATED(k81, ) { INDEXES for (int x = 0; x < w; x++) { { int own[4] = {i, j, n, t}; own[((i < n) ? (int)((i * i) / 19u) : (int)i) & 3] = n; k = own[2 & 3]; } { using E = int2; ((E*)p)[(neighbour(i) + (i + index[opaque((int)i) & 255]))] = ((E*)(a + (int)distance))[t]; } } }
GENERATED(k82, ) { INDEXES { int* x = p; p = q; q = x; } for (int* x = p + i + 4; x < p + w; x += blockDim.x) { *x = v; if (index[k & 255] == 0) break; } c[i] = neighbour(a + distance)[(i & 255)]; }
GENERATED(k83, ) { INDEXES if (t == 7) (a + (int)distance)[blockIdx.x - 0] = v; buffer_store(p, u * 4, i + i * 4, 4 * 4, v); __syncthreads(); put(a, (long)(unsigned)(((int)blockIdx.x % 2)), v); }
GENERATED(k84, ) { INDEXES { int* own[3] = {a, b, c}; own[(unsigned)(i) % 3] = p; p = own[(unsigned)(m) % 3]; } ((int*)raw)[i] += v; p = b + min<long>((int)(((unsigned)index[i & 255] + edge) >> 24), w); v = atomicCAS(&s.q[k], 1, v); }
GENERATED(k85, ) { INDEXES if (t == 0) (variable + 2048)[blockIdx.x + 1] = v; }
GENERATED(k86, __restrict__) { INDEXES if ((i < n)) { p[i] = v; } }
GENERATED(k87, __restrict__) { INDEXES if (i < s.length) s.q[k] = v; }
GENERATED(k88, ) { INDEXES if ((i % (m & 63 | 1) == 0)) { { constexpr int x = 2; p[x * i] = v; p[x * i + 0] = v; } } else { if (t == 1) b[blockIdx.x - 7] = v; } __builtin_nontemporal_store(v, a + (long)(signed char)((long)(signed char)(i))); }
GENERATED(k89, ) { INDEXES if ((i < n)) { if ((i + edge != edge + s.length)) { ((i % (m & 63 | 1) == 0) ? put : put_next)(p, (int)((unsigned)i + edge + edge), v); } buffer_store(a, u * 4, i * 4, 0 * 4, v); } }
