// Runs part of a benchmark in a new process, for what only a cold start can show.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "benchmarks/harness/settings.hpp"

namespace gpupath {

// The parent's side. A Skip or an error in the child is thrown here.
std::vector<double> spawn_fresh_process(const Benchmark& benchmark, const Params& params,
                                        const std::vector<std::string>& arguments);
// The child's side. Returns its exit status.
int serve_fresh_process(const std::function<std::vector<double>()>& work);

}  // namespace gpupath
