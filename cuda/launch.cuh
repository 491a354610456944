// What every kernel shares.
#ifndef GRADUS_CUDA_LAUNCH_CUH
#define GRADUS_CUDA_LAUNCH_CUH

#include "cuda/kernels.h"

#define DEVICE __device__ __forceinline__
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

constexpr int THREADS = 256, WARP = 32, WARPS = THREADS / WARP;

// From Hopper on, a kernel may be placed while the one before it runs. So each must begin with
// this.
DEVICE void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
    cudaTriggerProgrammaticLaunchCompletion();
#endif
}

template <int SharedBytes = 0, typename... Parameters, typename... Arguments>
void launch(cudaStream_t stream, void (*kernel)(Parameters...), dim3 blocks,
            Arguments... arguments) {
    cudaFuncAttributes compiled = {};
    cudaFuncGetAttributes(&compiled, kernel);
    if (SharedBytes)
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, SharedBytes);
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config = {blocks, THREADS, SharedBytes,
                                       stream, &early,  compiled.ptxVersion >= 90};
    cudaLaunchKernelEx(&config, kernel, arguments...);
}

inline unsigned blocks_for(size_t items, int per_block = THREADS) {
    return (unsigned)((items + per_block - 1) / per_block);
}

DEVICE size_t thread_index() { return (size_t)blockIdx.x * THREADS + threadIdx.x; }

// Over the lanes that lie a multiple of `apart` from this one, in a fixed order.
template <typename T> DEVICE T warp_sum(T value, int apart = 1) {
    for (int distance = WARP / 2; distance >= apart; distance /= 2)
        value += __shfl_xor_sync(~0U, value, distance);
    return value;
}

DEVICE double block_sum(double value) {
    __shared__ double warps[WARPS];
    value = warp_sum(value);
    __syncthreads();
    if (threadIdx.x % WARP == 0) warps[threadIdx.x / WARP] = value;
    __syncthreads();
    double sum = 0;
    for (int i = 0; i < WARPS; i++) sum += warps[i];
    return sum;
}

#endif
