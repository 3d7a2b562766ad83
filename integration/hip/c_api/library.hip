// A library in the manner of rocBLAS: a shared object with its own kernels and workspace that knows nothing of hipskip.
#include <hip/hip_runtime.h>

__global__ static void add_up(const int* x, int* total, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(total, x[i]);
}

__global__ static void scale_each(int* const* batch, int factor, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) batch[blockIdx.x][i] *= factor;
}

extern "C" int library_sum(hipStream_t stream, const int* x, int n) {
    int *workspace, total = -1;
    hipMalloc(&workspace, sizeof total);
    hipMemsetAsync(workspace, 0, sizeof total, stream);
    add_up<<<(n + 255) / 256, 256, 0, stream>>>(x, workspace, n);
    hipMemcpyAsync(&total, workspace, sizeof total, hipMemcpyDeviceToHost, stream);
    hipStreamSynchronize(stream);
    hipFree(workspace);
    return total;
}

extern "C" void library_scale_batched(hipStream_t stream, int* const* batch, int count, int factor, int n) {
    scale_each<<<count, 64, 0, stream>>>(batch, factor, n);
}
