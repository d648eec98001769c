#include "benchmarks/suites/control/latencies.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "benchmarks/base/errors.hpp"

namespace gpupath::control {
namespace {

using realtime::Cycle;

constexpr std::size_t trace_cycles = 500;
constexpr std::uint64_t most_medians = 1001;
// The rounding of three sensors and three coils can come to a fifth of this.
constexpr double phase_tolerance_ns = 100;

struct Percentile {
    const char* name;
    double fraction;
};
constexpr std::array<Percentile, 5> percentiles{
    {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p99_9", 0.999}, {"p99_99", 0.9999}}};

Metric time_metric(const std::string& name, double nanoseconds, const char* statistic) {
    return {.name = name, .scale = microseconds(), .summary = {.value = nanoseconds / 1e3}, .statistic = statistic};
}

}  // namespace

void Latencies::add_turn(std::span<const Cycle> cycles, realtime::Nanoseconds padding) {
    std::vector<realtime::Nanoseconds> latencies;
    latencies.reserve(cycles.size());
    for (const Cycle& cycle : cycles) {
        all_.add(latencies.emplace_back(cycle.latency() - padding));
        misses_ += cycle.misses(period_) ? 1 : 0;
        if (trace_.size() < trace_cycles) {
            trace_.push_back(static_cast<double>(latencies.back()) / 1e3);
        }
    }
    batches_.add_turn(latencies);
    const auto middle = latencies.begin() + std::ssize(latencies) / 2;
    std::ranges::nth_element(latencies, middle);
    medians_.add(*middle);
}

Summary Latencies::summary() const {
    // Of very many turns an even sample is taken, which can only widen the interval.
    std::vector<double> medians(std::min(medians_.count(), most_medians));
    for (std::size_t i = 0; i < medians.size(); ++i) {
        medians[i] = medians_.quantile((static_cast<double>(i) + 0.5) / static_cast<double>(medians.size())) / 1e3;
    }
    const Interval range{all_.min() / 1e3, all_.max() / 1e3};
    return {.value = quantile(medians, 0.5),
            .ci95 = medians.size() >= batches_for_interval ? median_interval(medians) : range,
            .mean = all_.mean() / 1e3,
            .sd = all_.deviation() / 1e3,
            .min = range.low,
            .p99 = all_.shows(0.99) ? all_.quantile(0.99) / 1e3 : NAN,
            .max = range.high,
            .samples = all_.count(),
            .batches = medians_.count()};
}

std::vector<Metric> Latencies::metrics(const std::string& prefix) const {
    std::vector<Metric> metrics{
        {.name = prefix + "latency",
         .scale = microseconds(),
         .summary = summary(),
         .arrays = {
             {"histogram", all_.histogram()}, {"by_batch", batches_.columns()}, {"trace", {{"values", trace_}}}}}};
    for (const auto& [name, fraction] : percentiles) {
        if (all_.shows(fraction)) {
            metrics.push_back(time_metric(prefix + name, all_.quantile(fraction), "percentile"));
        }
    }
    metrics.push_back(time_metric(prefix + "worst", all_.max(), "maximum"));
    if (all_.count() > 1) {
        metrics.push_back(time_metric(prefix + "deviation", all_.deviation(), "sd"));
        metrics.push_back(time_metric(prefix + "jitter", all_.max() - all_.min(), "range"));
    }
    if (period_ > 0) {
        const Scale cycles{"cycles", 1, false};
        metrics.push_back({.name = prefix + "misses",
                           .scale = cycles,
                           .summary = {.value = static_cast<double>(misses_)},
                           .statistic = "count",
                           .figures = {{"of", all_.count()}}});
    }
    return metrics;
}

void PhaseCheck::add_turn(const realtime::Loop& loop, std::span<const Cycle> cycles) {
    for (const Cycle& cycle : cycles) {
        if (cycle.finished - cycle.sampled > realtime::Field::longest_delay) {
            ++too_slow_;
            continue;
        }
        // Back to back, the sensor takes a moment to convert, which is no part of the latency.
        const realtime::Nanoseconds conversion = period_ == 0 ? cycle.released - cycle.sampled : 0;
        const double delay = loop.delay_by_phase(cycle) - static_cast<double>(conversion);
        if (const auto latency = static_cast<double>(cycle.latency());
            !(std::abs(delay - latency) <= phase_tolerance_ns)) {
            throw wrong_data(
                fmt::format("a cycle took {:.2f} us, but the phase of its outputs shows a delay of {:.2f} us",
                            latency / 1e3, delay / 1e3));
        }
        delays_.add(std::llround(delay));
    }
}

std::vector<Metric> PhaseCheck::metrics() const {
    const auto counted = static_cast<double>(delays_.count());
    const auto slower = static_cast<double>(too_slow_);
    if (counted <= slower) {
        return {};
    }
    return {time_metric("phase_delay", delays_.quantile(0.5 * (counted + slower) / counted), "percentile")};
}

}  // namespace gpupath::control
