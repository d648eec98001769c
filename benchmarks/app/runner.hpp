#pragma once

#include <functional>
#include <vector>

#include "benchmarks/harness/benchmark.hpp"

namespace gpupath {

// The whole program. `clean_up` runs after the last case, while MPI and CUDA are still there.
int run_program(const std::vector<Benchmark>& benchmarks, const std::function<void()>& clean_up, int argc,
                const char* const* argv);

}  // namespace gpupath
