// What a kernel needs in order to wait for others, and to give up.
#pragma once

#include "kernels/cuda/launch.cuh"

namespace gpupath::kernels {

template <class Word>
__device__ inline volatile Word& uncached(Word& word) {
    return word;
}

__device__ inline std::uint64_t nanoseconds() {
    std::uint64_t now = 0;
    // NOLINTNEXTLINE(portability-no-assembler): CUDA has no call for it
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

}  // namespace gpupath::kernels
