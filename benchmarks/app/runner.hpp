#pragma once

#include <vector>

#include "benchmarks/harness/benchmark.hpp"

namespace gpupath {

// The whole program.  Returns its exit status.
int run_program(const std::vector<Benchmark>& benchmarks, int argc, const char* const* argv);

}  // namespace gpupath
