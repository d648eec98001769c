#pragma once

#include <string>
#include <vector>

#include "benchmarks/harness/benchmark.hpp"

namespace gpupath {

std::string describe(const Axis& axis);
std::string list_as_text(const std::vector<Benchmark>& benchmarks);
std::string list_as_json(const std::vector<Benchmark>& benchmarks);

}  // namespace gpupath
