// An atomic `or` on the kind of memory that the argument names.
#include <hip/hip_runtime.h>

#include <string>

__managed__ unsigned managed_flags;
__device__ unsigned device_flags;

__global__ void or_managed_variable() { atomicOr(&managed_flags, 1); }
__global__ void or_device_variable() { atomicOr(&device_flags, 1); }
__global__ void or_through(unsigned** table) { atomicOr(table[0], 1); }

int main(int, char** argv) {
    std::string memory = argv[1];
    unsigned* pinned;
    unsigned** table;
    if (hipHostMalloc(&pinned, sizeof *pinned) || hipMalloc(&table, sizeof pinned)) return 1;
    if (hipMemcpy(table, &pinned, sizeof pinned, hipMemcpyDefault)) return 1;
    for (int launch = 0; launch < 3; launch++) {
        if (memory == "managed_variable") or_managed_variable<<<1, 1>>>();
        if (memory == "device_variable") or_device_variable<<<1, 1>>>();
        if (memory == "pinned_through_a_table") or_through<<<1, 1>>>(table);
    }
    return hipDeviceSynchronize();
}
