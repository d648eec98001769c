#pragma once

#include <vector>

#include "benchmarks/harness/benchmark.hpp"

namespace gpupath {

// Those of suites/CMakeLists.txt, in its order. CMake generates this function.
const std::vector<Benchmark>& benchmarks();

}  // namespace gpupath
