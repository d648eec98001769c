#pragma once

#include "benchmarks/harness/case.hpp"
#include "benchmarks/realtime/driver.hpp"

namespace gpupath::control {

realtime::LoopSpec spec_of(const Params& params);
void run_study(Case& c);

}  // namespace gpupath::control
