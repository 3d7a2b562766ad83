// Kernels with a polling loop that only some launches reach.
// build: waits_if.hipfb
// build: waits_if-19.hipfb clang=19
#include "lite.h"

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

struct Job {
    volatile int* flag;
    unsigned long size;
};

__device__ __attribute__((noinline)) void spin(volatile int* flag) { while (!*flag); }

KERNEL if_asked(volatile int* flag, int asked) {
    if (asked) while (!*flag);
}
KERNEL if_asked_in_call(volatile int* flag, int asked) {
    if (asked) spin(flag);
}
KERNEL if_asked_by_fence(int* flag, int asked) {
    if (asked) while (!*flag) __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
}
KERNEL if_sized(Job job) {
    if (job.size > 0 && threadIdx.x == 0) while (__atomic_exchange_n(job.flag, 1, __ATOMIC_RELAXED));
}
KERNEL if_either(volatile int* flag, int first, int second) {
    if (first) while (flag[0] != 1);
    if (second) while (flag[1] != 2);
}
KERNEL from_item(volatile int* flag, unsigned first) {
    if (INDEX >= first) while (!*flag);
}
KERNEL from_round(volatile int* turn, int rounds, int first) {
#pragma nounroll
    for (int round = 0; round < rounds; round++) {
        if (round >= first) while (*turn != round);
    }
}
// The counter gets to any round, if only by wrapping.
KERNEL in_one_round(volatile int* flag, unsigned start, unsigned chosen) {
    for (unsigned round = start; round != chosen || !*flag; round++) asm volatile("");
}
KERNEL if_memory_says(volatile int* flag, const int* asked) {
    if (*asked) while (!*flag);
}
