#pragma once

#include <map>
#include <string>
#include <vector>

#include "benchmarks/harness/benchmark.hpp"

namespace gpupath {

// Axis names with the text that the user gave for them.
using GivenAxes = std::map<std::string, std::string>;

// Every combination that exists, once. Refuses if a value that the user asked for is in none of them.
std::vector<Params> plan_cases(const Benchmark& benchmark, const GivenAxes& given, int ranks);

}  // namespace gpupath
