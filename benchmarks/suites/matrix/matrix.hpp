#pragma once

#include <string>
#include <vector>

#include "benchmarks/harness/case.hpp"
#include "benchmarks/suites/matrix/workspace.hpp"

namespace gpupath::matrix {

// Runs `cycle` on a new problem in each iteration. `rank` is the one whose workspace holds the result.
Measurement cycles(Case& c, const Spec& spec, Workspace& workspace, int rank,
                   const std::function<void(const Problem&, const Iteration&)>& cycle);

// All ranks share one problem, by rows.
void run_distributed(Case& c, const Spec& spec);

// The paper's eight phases, each time in a fresh process.
void measure_cold_starts(Case& c, const Spec& spec);
std::vector<double> cold_start(const Params& params, const std::vector<std::string>& arguments);

}  // namespace gpupath::matrix
