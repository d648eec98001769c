#pragma once

#include "benchmarks/comm/exchange.hpp"

namespace gpupath {

// The `direct` path with derived datatypes, persistent requests or a neighbourhood collective. For the last, all ranks
// must make it together.
std::unique_ptr<Exchange> make_described_exchange(Team& team, const Messages& messages);

}  // namespace gpupath
