#include <fmt/format.h>

#include "benchmarks/platform/gpu/runtime.hpp"

namespace gpupath::gpu {

SkipReason describe_unbuilt_card(const std::string& name, int architecture, const std::string& error) {
    constexpr int oldest = 70;
    constexpr int oldest_in_cuda_13 = 75;
    const std::string cure = architecture < oldest
                                 ? fmt::format("gpupath needs sm_{} or later", oldest)
                                 : fmt::format("rebuild with CUDAARCHS={}{}", architecture,
                                               architecture < oldest_in_cuda_13 ? " and CUDA 12" : "");
    return {SkipCode::no_gpu,
            fmt::format("no usable GPU: this build has no code that runs on the {}, which is sm_{} ({})", name,
                        architecture, error),
            cure};
}

}  // namespace gpupath::gpu
