#pragma once

#include <optional>

#include "benchmarks/base/statistics.hpp"

namespace gpupath::halo {

struct Estimate {
    double value;
    Interval range;
};

// In percent, from times of a step. The ranges cover every combination within the times' own.

// How much of a step without overlap is due to the exchange.
Estimate exchange_share(const Estimate& serial, const Estimate& stencil);
// How much of that the overlap saves. Nothing if the exchange is lost in the noise.
std::optional<Estimate> hidden_share(const Estimate& overlapped, const Estimate& serial, const Estimate& stencil);

}  // namespace gpupath::halo
