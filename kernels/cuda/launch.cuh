// Helpers for launching kernels and reading a comparison's result.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "kernels/portable.hpp"

namespace gpupath::kernels {

inline constexpr unsigned block_threads = 256;

inline void check(cudaError_t status, const char* kernel) {
    if (status != cudaSuccess) {
        throw std::runtime_error(std::string("kernel ") + kernel + ": " + cudaGetErrorString(status));
    }
}

inline void check_launch(const char* kernel) { check(cudaGetLastError(), kernel); }

inline unsigned ceil_div(std::size_t items, std::size_t each) {
    return static_cast<unsigned>((items + each - 1) / each);
}

// One thread per item, and never an empty grid.
inline unsigned blocks_for(std::size_t items) { return std::max(1U, ceil_div(items, block_threads)); }

inline bool aligned16(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer) % 16 == 0; }

__device__ inline std::size_t thread_index() { return static_cast<std::size_t>(blockIdx.x) * blockDim.x + threadIdx.x; }

__device__ inline void add_mismatch(Mismatch& tally, unsigned long long index) {
    atomicAdd(&tally.count, 1ULL);
    atomicMin(&tally.first, index);
}

// Clears the __device__ variable `tally`, calls `launch`, and waits for the result.
template <class Launch>
Mismatch tally_of(const Mismatch& tally, const char* kernel, StreamHandle stream, Launch launch) {
    Mismatch result;
    check(cudaMemcpyToSymbolAsync(tally, &result, sizeof result, 0, cudaMemcpyHostToDevice, stream), kernel);
    launch();
    check_launch(kernel);
    check(cudaMemcpyFromSymbolAsync(&result, tally, sizeof result, 0, cudaMemcpyDeviceToHost, stream), kernel);
    check(cudaStreamSynchronize(stream), kernel);
    return result;
}

}  // namespace gpupath::kernels
