#pragma once

#include <vector>

#include "benchmarks/harness/benchmark.hpp"

namespace gpupath {

// Those that CMakeLists.txt in this folder lists, in its order. CMake generates this function.
const std::vector<Benchmark>& benchmarks();

}  // namespace gpupath
