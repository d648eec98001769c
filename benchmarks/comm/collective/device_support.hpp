#pragma once

#include <string>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/platform/collective_call.hpp"

namespace gpupath {

// Why this library, though CUDA-aware, cannot make the call on device memory, if it cannot.
MaybeSkip device_collective_problem(const CollectiveCall& call, const std::string& library, const std::string& pml);

}  // namespace gpupath
