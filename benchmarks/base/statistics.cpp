#include "benchmarks/base/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gpupath {
namespace {

double mean_of(std::span<const double> values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double deviation_of(std::span<const double> values) {
    const double mean = mean_of(values);
    double squares = 0;
    for (const double value : values) {
        squares += (value - mean) * (value - mean);
    }
    return values.size() < 2 ? 0 : std::sqrt(squares / static_cast<double>(values.size() - 1));
}

}  // namespace

double quantile(std::span<const double> sorted, double fraction) {
    const double position = fraction * static_cast<double>(sorted.size() - 1);
    const auto below = static_cast<std::size_t>(position);
    const std::size_t above = std::min(below + 1, sorted.size() - 1);
    return std::lerp(sorted[below], sorted[above], position - static_cast<double>(below));
}

double median(std::vector<double> values) {
    std::ranges::sort(values);
    return quantile(values, 0.5);
}

Interval median_interval(std::span<const double> sorted) {
    // The number of values below the true median is binomial(n, 1/2). Logarithms keep 2^-n from vanishing.
    const auto n = static_cast<double>(sorted.size());
    double log_probability = -n * std::log(2.0);
    double tail = std::exp(log_probability);
    std::size_t dropped = 0;
    while (true) {
        const auto k = static_cast<double>(dropped);
        log_probability += std::log((n - k) / (k + 1));
        tail += std::exp(log_probability);
        if (tail > 0.025) {
            return {sorted[dropped], sorted[sorted.size() - 1 - dropped]};
        }
        ++dropped;
    }
}

void Series::add_batch(std::span<const double> seconds) {
    samples_.insert(samples_.end(), seconds.begin(), seconds.end());
    const double middle = gpupath::median({seconds.begin(), seconds.end()});
    medians_.insert(std::ranges::upper_bound(medians_, middle), middle);
}

Interval Series::interval() const {
    if (batches() >= batches_for_interval) {
        return median_interval(medians_);
    }
    const auto [low, high] = std::ranges::minmax(samples_);
    return {low, high};
}

double Series::uncertainty() const {
    const auto [low, high] = interval();
    return std::max(median() - low, high - median()) / median();
}

Summary Series::as_time(double factor) const {
    std::vector<double> sorted = samples_;
    std::ranges::sort(sorted);
    const auto [low, high] = interval();
    return {.value = factor * median(),
            .ci95 = {factor * low, factor * high},
            .mean = factor * mean_of(sorted),
            .sd = factor * deviation_of(sorted),
            .min = factor * sorted.front(),
            .p99 = factor * quantile(sorted, 0.99),
            .max = factor * sorted.back(),
            .samples = sorted.size(),
            .batches = batches()};
}

Summary Series::as_rate(double amount) const {
    const Summary time = as_time(1);
    std::vector<double> rates(samples_.size());
    std::ranges::transform(samples_, rates.begin(), [&](double seconds) { return amount / seconds; });
    return {.value = amount / time.value,
            .ci95 = {amount / time.ci95.high, amount / time.ci95.low},
            .mean = amount / time.mean,
            .sd = deviation_of(rates),
            .min = amount / time.max,
            .p99 = amount / time.p99,
            .max = amount / time.min,
            .samples = time.samples,
            .batches = time.batches};
}

}  // namespace gpupath
