#include "benchmarks/suites/control/batches.hpp"

#include <algorithm>
#include <cmath>

namespace gpupath::control {

void Batches::Moments::merge(const Moments& other) {
    const double distance = other.mean - mean;
    const double share = other.count / (count + other.count);
    squares += other.squares + distance * distance * count * share;
    mean += distance * share;
    count += other.count;
}

void Batches::add_turn(std::span<const std::int64_t> nanoseconds) {
    if (nanoseconds.empty()) {
        return;
    }
    if (turns_ == most * turns_in_batch_) {
        for (std::size_t i = 0; i < most / 2; ++i) {
            batches_[2 * i].merge(batches_[2 * i + 1]);
            batches_[i] = batches_[2 * i];
        }
        batches_.resize(most / 2);
        turns_in_batch_ *= 2;
    }
    if (turns_++ % turns_in_batch_ == 0) {
        batches_.emplace_back();
    }
    for (const std::int64_t value : nanoseconds) {
        // As in Distribution, so that the batches add up to its deviation.
        batches_.back().merge({.count = 1, .mean = static_cast<double>(std::max<std::int64_t>(value, 0)) / 1e3});
    }
}

std::map<std::string, std::vector<double>> Batches::columns() const {
    std::map<std::string, std::vector<double>> all;
    for (const auto& [count, mean, squares] : batches_) {
        all["cycles"].push_back(count);
        all["mean"].push_back(mean);
        all["sd"].push_back(std::sqrt(squares / count));
    }
    return all;
}

}  // namespace gpupath::control
