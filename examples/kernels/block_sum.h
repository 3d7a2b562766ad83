#pragma once

constexpr int BLOCK = 256;

// Adds up one value from each of a block's 256 threads, and stores the total in sums[blockIdx.x].
template <class T> __device__ void store_block_sum(T value, T* sums) {
    __shared__ T partial[BLOCK];
    partial[threadIdx.x] = value;
    for (int half = BLOCK / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}
