// Inverting a matrix on the GPU and on the CPU, after Koyama's figure 1.
#pragma once

#include <string>

#include "benchmarks/harness/case.hpp"

namespace gpupath::matrix {

// For cases with --op invert, as the members of Benchmark are.
std::string normalise_inversion(Params& params);
Footprint inversion_footprint(const Params& params);
void run_inversion(Case& c);

}  // namespace gpupath::matrix
