// Circumstances that change what a figure means, and memory that a case would lack.
#pragma once

#include <string>

#include "benchmarks/gpu/nvml.hpp"
#include "benchmarks/harness/case.hpp"

namespace gpupath {

// shared-core and lone-rank, and for a case on the GPU also shared-gpu and busy-gpu.
void warn_of_conditions(Case& c, bool on_gpu);

// Watches the rank's GPU from now to the end of the case.
void warn_of_throttling(Case& c);
// What held the clocks down between two readings that were `seconds` apart, or nothing.
std::string throttling(const gpu::Brakes& before, const gpu::Brakes& after, double seconds);

// Why the node or the GPU of `rank` cannot hold this case, or nothing.
std::string memory_problem(const Benchmark& benchmark, const Params& params, const World& world, int rank);

}  // namespace gpupath
