// What the control kernels share.
#pragma once

#include "kernels/control.hpp"
#include "kernels/cuda/waiting.cuh"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#error "gpupath's kernels need sm_70 or later; see CUDAARCHS in docs/installing.md"
#endif

namespace gpupath::kernels {

inline constexpr int warp = 32;

// Returns false if it took too long.
template <class Condition>
__device__ bool await(std::uint64_t timeout_ns, Condition met) {
    constexpr unsigned polls_between_checks = 1024;
    std::uint64_t start = 0;
    for (unsigned polls = 1; !met(); ++polls) {
        if (polls == polls_between_checks) {
            start = nanoseconds();
        } else if (polls % polls_between_checks == 0 && nanoseconds() - start > timeout_ns) {
            return false;
        }
    }
    return true;
}

__device__ inline void give_receipt(const ControlPorts& ports, Tag tag, std::uint64_t start) {
    __syncthreads();
    if (threadIdx.x == 0) {
        const std::uint64_t receipt = (nanoseconds() - start) << 16 | tag;
        if (ports.receipts_follow_outputs) {
            // NOLINTNEXTLINE(portability-no-assembler): __threadfence_system would also drop the weights from L1
            asm volatile("st.release.sys.u64 [%0], %1;" ::"l"(ports.receipts + blockIdx.x), "l"(receipt) : "memory");
        } else {
            uncached(ports.receipts[blockIdx.x]) = receipt;
        }
    }
}

}  // namespace gpupath::kernels
