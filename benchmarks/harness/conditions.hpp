// Circumstances that change what a figure means, and memory that a case would lack.
#pragma once

#include <string>
#include <vector>

#include "benchmarks/harness/case.hpp"
#include "benchmarks/platform/gpu/nvml.hpp"

namespace gpupath {

// shared-core and lone-rank, and for a case on the GPU also busy-gpu and, once it has measured, shared-gpu. Collective.
void warn_of_conditions(Case& c, bool on_gpu);
// A rank whose footprint needs a GPU counts for shared-gpu and throttled unless it says no here, as when it only pins
// memory.
inline void works_on_gpu(Case& c, bool works) { c.team().transfer_log().gpu_idle = !works; }
// That several ranks work on the GPU of `rank`, or nothing. `working` has a flag for each rank.
std::string gpu_sharing(const World& world, int rank, const std::vector<int>& working);

// Watches the rank's GPU from now to the end of the case.
void warn_of_throttling(Case& c);
// What held the clocks down between two readings that were `seconds` apart, or nothing.
std::string throttling(const gpu::ThrottleCounters& before, const gpu::ThrottleCounters& after, double seconds);

// Why the node or the GPU of `rank` cannot hold this case, or nothing.
std::string memory_problem(const Benchmark& benchmark, const Params& params, const World& world, int rank);

}  // namespace gpupath
