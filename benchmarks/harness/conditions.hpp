// Circumstances that change what a figure means, and memory that a case would lack.
#pragma once

#include <string>

#include "benchmarks/harness/case.hpp"

namespace gpupath {

// shared-core, and for a case on the GPU also shared-gpu and busy-gpu.
void warn_of_conditions(Case& c, bool on_gpu);

// Why the node or the GPU of `rank` cannot hold this case, or nothing.
std::string memory_problem(const Benchmark& benchmark, const Params& params, const World& world, int rank);

}  // namespace gpupath
