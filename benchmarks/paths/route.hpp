#pragma once

#include "benchmarks/paths/exchange.hpp"

namespace gpupath {

// Turns the trails of all ranks into the case's evidence, and warns of `host-staged`. Collective.
void record_route(Case& c, const Path& path, const Demand& demand);

}  // namespace gpupath
