#include "benchmarks/suites/control/distribution.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace gpupath::control {
namespace {

constexpr int fine_bits = 9;
constexpr int coarse_bits = 4;

// Values with the same leading `bits` + 1 bits share a bin.
int dropped_bits(std::uint64_t value, int bits) {
    return std::max(0, static_cast<int>(std::bit_width(value)) - bits - 1);
}

std::size_t bin_of(std::uint64_t value) {
    const int dropped = dropped_bits(value, fine_bits);
    return (static_cast<std::size_t>(dropped) << fine_bits) + (value >> dropped);
}

std::uint64_t lowest_in(std::size_t bin) {
    const std::size_t dropped = std::max<std::size_t>(bin >> fine_bits, 1) - 1;
    return (bin - (dropped << fine_bits)) << dropped;
}

std::uint64_t highest_like(std::uint64_t value, int bits) {
    return value | ((std::uint64_t{1} << dropped_bits(value, bits)) - 1);
}

}  // namespace

Distribution::Distribution() : bins_(bin_of(std::numeric_limits<std::int64_t>::max()) + 1) {}

void Distribution::add(std::int64_t nanoseconds) {
    const std::int64_t value = std::max<std::int64_t>(nanoseconds, 0);
    ++bins_[bin_of(value)];
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
    const double distance = static_cast<double>(value) - mean_;
    mean_ += distance / static_cast<double>(++count_);
    squares_ += distance * (static_cast<double>(value) - mean_);
}

double Distribution::deviation() const {
    return count_ < 2 ? 0 : std::sqrt(squares_ / static_cast<double>(count_ - 1));
}

double Distribution::quantile(double fraction) const {
    const double wanted = std::max(1.0, fraction * static_cast<double>(count_) - 1e-6);
    std::size_t bin = bin_of(min_);
    for (std::uint64_t seen = bins_.at(bin); static_cast<double>(seen) < wanted;) {
        seen += bins_.at(++bin);
    }
    const std::uint64_t lowest = lowest_in(bin);
    return std::clamp((static_cast<double>(lowest) + static_cast<double>(highest_like(lowest, fine_bits))) / 2, min(),
                      max());
}

bool Distribution::shows(double fraction) const { return (1 - fraction) * static_cast<double>(count_) > 10 - 1e-6; }

std::map<std::string, std::vector<double>> Distribution::histogram() const {
    std::vector<double> upper;
    std::vector<double> counts;
    for (std::size_t bin = 0; bin < bins_.size(); ++bin) {
        if (bins_[bin] == 0) {
            continue;
        }
        const double end = std::min(static_cast<double>(highest_like(lowest_in(bin), coarse_bits)), max()) / 1e3;
        if (upper.empty() || upper.back() != end) {
            upper.push_back(end);
            counts.push_back(0);
        }
        counts.back() += static_cast<double>(bins_[bin]);
    }
    return {{"upper", upper}, {"counts", counts}};
}

}  // namespace gpupath::control
