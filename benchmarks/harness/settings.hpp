// The options that apply to every case of a run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "benchmarks/harness/selection.hpp"

namespace gpupath {

// Deliberate faults, to show that the checks catch them.
enum class Fault : std::uint8_t { none, corrupt, stale, error, early };

struct Settings {
    double budget = 2;        // seconds per case
    double precision = 0.02;  // half-width of the 95% interval, over the median
    double timeout = 300;     // seconds without progress
    Fault fault = Fault::none;
    int fault_at = 0;  // which of a case's measurements
    Params options;    // the benchmark's own
    std::vector<CaseFilter> always_measured;

    // Whether the budget may skip this case, or some of its metrics.
    [[nodiscard]] bool may_leave_out(const Params& params) const {
        return std::ranges::none_of(always_measured, [&](const CaseFilter& filter) { return filter.matches(params); });
    }
};

}  // namespace gpupath
