#pragma once

#include "benchmarks/comm/exchange.hpp"

namespace gpupath {

// Turns the transfer logs of all ranks into the case's evidence, and warns of `host-staged`. Collective.
void record_route(Case& c, const Path& path, const PathRequest& request);

}  // namespace gpupath
