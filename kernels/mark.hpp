// A kernel for callers that launch it themselves. Only a build with CUDA has it.
#pragma once

#include <cstdint>

namespace gpupath::kernels {

// Its one argument. After `delay` clock ticks, thread i of one block stores `value`, plus from[i] if there is one.
struct Mark {
    std::uint32_t* to;
    const std::uint32_t* from;
    std::uint32_t value;
    std::uint32_t delay;
};

const void* mark_kernel();

}  // namespace gpupath::kernels
