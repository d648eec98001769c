// What a kernel and its CPU twin need in order to share a header. A twin computes the same result on the CPU.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define GPUPATH_HOST_DEVICE __host__ __device__
#else
#define GPUPATH_HOST_DEVICE
#endif

struct CUstream_st;

namespace gpupath::kernels {

// A cudaStream_t. The CPU twins ignore it and finish before they return.
using StreamHandle = CUstream_st*;

// The outcome of a comparison: how many items differ, and the lowest index among them.
struct Mismatch {
    unsigned long long count = 0;
    unsigned long long first = ~0ULL;

    void add(unsigned long long index) {
        ++count;
        first = index < first ? index : first;
    }
};

GPUPATH_HOST_DEVICE constexpr std::uint64_t mix(std::uint64_t x) {
    x *= 0x9E3779B97F4A7C15ULL;
    x ^= x >> 29;
    x *= 0xBF58476D1CE4E5B9ULL;
    return x ^ (x >> 32);
}

}  // namespace gpupath::kernels
