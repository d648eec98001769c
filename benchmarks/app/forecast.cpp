#include "benchmarks/app/forecast.hpp"

#include <fmt/format.h>

#include "benchmarks/base/units.hpp"

namespace gpupath {
namespace {

// A shorter time may be all fixed cost, such as a time slice on a shared GPU, so it cannot predict a much larger size.
constexpr double significant_seconds = 0.02;
// The same holds for fewer bytes or elements than this, however long they took.
constexpr double significant_cost = 1000;
constexpr double most_trusted_growth = 64;

}  // namespace

Params Forecast::curve_of(Params params) const {
    params.set(benchmark_.axes.back().name, 0);
    return params;
}

void Forecast::observe(const Params& params, double iteration_seconds) {
    latest_[curve_of(params)] = {params.at(benchmark_.axes.back().name), benchmark_.cost(params), iteration_seconds};
}

MaybeSkip Forecast::budget_problem(const Params& params, double budget_seconds) const {
    const Axis& axis = benchmark_.axes.back();
    const auto found = latest_.find(curve_of(params));
    if (found == latest_.end() || found->second.cost == 0) {
        return {};
    }
    const Point& before = found->second;
    const double growth = benchmark_.cost(params) / before.cost;
    const double seconds = before.seconds * growth;
    const bool may_be_fixed = before.seconds < significant_seconds || before.cost < significant_cost;
    if (growth <= 1 || seconds <= budget_seconds || (may_be_fixed && growth > most_trusted_growth)) {
        return {};
    }
    return SkipReason{SkipCode::over_budget,
                      fmt::format("one sample would take about {} s, predicted from --{} {}, and the budget is {} s",
                                  rounded(seconds, 2), axis.name, axis.format(before.size), budget_seconds),
                      "raise --budget"};
}

}  // namespace gpupath
