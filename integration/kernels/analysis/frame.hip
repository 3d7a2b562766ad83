// A frame around one instruction, which a test writes into the stretch of `s_nop 7` in the middle.
//
// Each lane has a record of 260 dwords, which is loaded before the instruction and stored after it. The first 256 are
// the lane's vector registers. Scalar register r is in dword 256 + r / 32 of lane r % 32, but for the two halves of
// `exec` and for `scc`, which are in v255 of lanes 0, 1 and 2. The frame keeps s[100:101] and v254 for itself.
#include "lite.h"

#if defined(__GFX9__)
#define SET_EXEC(from) "s_mov_b64 exec, " from "\n"
#define FIRST_SCALARS "s[0:1]"
#else
#define SET_EXEC(from) "s_mov_b32 exec_lo, " from "\n"
#define FIRST_SCALARS "s0"
#endif
#define REPEAT(count, step, line) ".set r, 0\n .rept " #count "\n" line "\n .set r, r + " #step "\n .endr\n"

KERNEL __launch_bounds__(64) frame(unsigned* records) {
    asm volatile("global_load_dwordx4 v[0:3], v254, s[100:101] offset:1024\n"
                 "global_load_dword v255, v254, s[100:101] offset:1020\n"
                 REPEAT(98, 1, "v_readlane_b32 s[r + 2], v[(r + 2) / 32], (r + 2) & 31")
                 "v_readlane_b32 vcc_lo, v3, 10\n v_readlane_b32 vcc_hi, v3, 11\n"
                 "v_readlane_b32 s0, v3, 28\n s_mov_b32 m0, s0\n"
                 "v_readlane_b32 s0, v255, 2\n s_cmp_lg_u32 s0, 0\n"
                 "v_readlane_b32 s0, v255, 0\n v_readlane_b32 s1, v255, 1\n"
                 "v_mov_b32 v255, v0\n"
                 REPEAT(63, 4, "global_load_dwordx4 v[r:r + 3], v254, s[100:101] offset:4 * r")
                 SET_EXEC(FIRST_SCALARS)
                 "v_readlane_b32 s0, v255, 0\n v_readlane_b32 s1, v255, 1\n"

                 ".fill 4, 4, 0xbf800007\n"

                 "v_writelane_b32 v255, exec_lo, 0\n v_writelane_b32 v255, exec_hi, 1\n"
                 "v_writelane_b32 v255, m0, 3\n s_cselect_b32 m0, 1, 0\n v_writelane_b32 v255, m0, 2\n"
                 SET_EXEC("-1")
                 REPEAT(64, 4, "global_store_dwordx4 v254, v[r:r + 3], s[100:101] offset:4 * r")
                 REPEAT(100, 1, "v_writelane_b32 v[r / 32], s[r], r & 31")
                 "v_writelane_b32 v3, vcc_lo, 10\n v_writelane_b32 v3, vcc_hi, 11\n"
                 "v_readlane_b32 s0, v255, 3\n v_writelane_b32 v3, s0, 28\n"
                 "global_store_dwordx4 v254, v[0:3], s[100:101] offset:1024\n"
                 :
                 : "{s[100:101]}"(records), "{v254}"(threadIdx.x * 1040)
                 : "v255", "vcc", "memory");
}
