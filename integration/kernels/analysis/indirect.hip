// Kernels that fetch their pointers: from tables, from arrays among their arguments, and from LDS.
// build: indirect.hipfb
// build: indirect-19.hipfb clang=19 targets=gfx90a,gfx1100 -O2
#include "lite.h"

#define X int(blockIdx.x * blockDim.x + threadIdx.x)
#define NOINLINE __device__ __attribute__((noinline))

struct Job {
    int* in;
    long count;
    int* out;
};

KERNEL in_table(Job* job) { job->out[X] = job->in[X]; }

KERNEL two_tables(Job** jobs) { jobs[1]->out[X] = jobs[1]->in[X]; }

KERNEL shifted_entry(int** table, int first) { table[0][first + X] = 1; }

KERNEL moved_entry(char** table, long distance) { table[0][distance] = 1; }

KERNEL table_of_offsets(long* offsets, Job job) { reinterpret_cast<char*>(job.out)[offsets[0] + X] = 1; }

struct Lists {
    int* in[2];
    int* out[2];
};

KERNEL picked_by_block(Lists lists) { lists.out[blockIdx.x][threadIdx.x] = lists.in[blockIdx.x][threadIdx.x]; }

KERNEL picked_by_argument(Lists lists, int which) { lists.out[which][X] = lists.in[which ^ 1][X]; }

struct Tables {
    int** of[2];
};

KERNEL picked_table(Tables tables) { tables.of[blockIdx.x][0][threadIdx.x] = 1; }

struct Jobs {
    Job job[2];
};

KERNEL picked_by_data(unsigned char* which, Jobs jobs) {
    Job& job = jobs.job[which[blockIdx.x]];
    job.out[X] = job.in[X];
}

// clang 19 keeps the struct in LDS, with a copy for each work-item.
NOINLINE void run(const Job& job, int at) { job.out[at] = job.in[at]; }
KERNEL by_reference(Job job) { run(job, X); }

KERNEL shared_struct(Job job) {
    __shared__ Job shared;
    if (threadIdx.x == 0) shared = job;
    __syncthreads();
    shared.out[X] = shared.in[X];
}

KERNEL shared_moved(char* first, long distance) {
    __shared__ char* shared;
    if (threadIdx.x == 0) shared = first + distance;
    __syncthreads();
    shared[X] = 1;
}

KERNEL shared_then_moved(char* first, int distance) {
    __shared__ char* volatile shared;
    if (threadIdx.x == 0) shared = first;
    __syncthreads();
    shared[distance + X] = 1;
}

KERNEL shared_with_distance(Job job) {
    __shared__ Job shared;
    if (threadIdx.x == 0) shared = job;
    __syncthreads();
    shared.out[shared.count + X] = 1;
}

KERNEL shared_entry_moved(char** table, long distance) {
    __shared__ char* shared;
    if (threadIdx.x == 0) shared = table[0] + distance;
    __syncthreads();
    shared[X] = 1;
}

NOINLINE void redirect(int** slot, int* to) { *slot = to; }
KERNEL shared_redirected(int* first, int* second, int** elsewhere, int own) {
    __shared__ int* shared[2];
    shared[1] = first;
    __syncthreads();
    redirect(own ? shared + 1 : elsewhere, second);
    __syncthreads();
    shared[1][X] = 1;
}

// The difference of the two pointers is divided by a multiplication that overflows.
KERNEL shared_at_distance(int* first, int* second, Job* begin, Job* end) {
    __shared__ int* shared[4];
    shared[1] = first;
    __syncthreads();
    shared[end - begin] = second;
    __syncthreads();
    shared[1][X] = 1;
}

KERNEL shared_exchanged(int* first, int* second) {
    __shared__ uintptr_t shared;
    shared = uintptr_t(first);
    __syncthreads();
    if (threadIdx.x == 5) atomicCAS(&shared, uintptr_t(first), uintptr_t(second));
    __syncthreads();
    reinterpret_cast<int*>(shared)[X] = 1;
}

KERNEL shared_bytewise(int* first, char* bytes) {
    __shared__ int* shared;
    shared = first;
    __syncthreads();
    if (threadIdx.x < sizeof shared) reinterpret_cast<char*>(&shared)[threadIdx.x] = bytes[threadIdx.x];
    __syncthreads();
    shared[X] = 1;
}

struct __attribute__((packed)) Packed {
    char tag;
    int* pointer;
    char rest[7];
};

LITE_INLINE int* from_next_lane(int* own) {
    auto next = [](unsigned half) { return unsigned(__builtin_amdgcn_ds_bpermute(4 * (threadIdx.x ^ 1), half)); };
    return reinterpret_cast<int*>(uintptr_t(next(uintptr_t(own) >> 32)) << 32 | next(uintptr_t(own)));
}

KERNEL packed_in_array(int* plain, Packed packed) {
    int* volatile both[2] = {plain, packed.pointer};
    both[X & 1][X] = 1;
}

// For gfx1030 the compiler chooses between the addresses of the two arguments, and loads once.
KERNEL packed_or_plain(int* plain, Packed packed) { (X & 1 ? plain : packed.pointer)[X] = 1; }

KERNEL packed_across_lanes(int* plain, Packed packed) { from_next_lane(X & 1 ? plain : packed.pointer)[X] = 1; }

KERNEL rounded_across_lanes(int* plain, uintptr_t other) {
    from_next_lane(X & 1 ? plain : reinterpret_cast<int*>((other + 47) / 48 * 48))[X] = 1;
}
