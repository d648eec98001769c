// Statistics of any number of cycles, in memory of a fixed size.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

namespace gpupath::control {

// Of nanoseconds. Quantiles are within 0.1%, and the rest is exact.
class Distribution {
  public:
    Distribution();

    void add(std::int64_t nanoseconds);

    [[nodiscard]] std::uint64_t count() const { return count_; }
    [[nodiscard]] double min() const { return static_cast<double>(min_); }
    [[nodiscard]] double max() const { return static_cast<double>(max_); }
    [[nodiscard]] double mean() const { return mean_; }
    [[nodiscard]] double deviation() const;
    // The least value that this fraction of all do not exceed.
    [[nodiscard]] double quantile(double fraction) const;
    // Whether at least ten values lie beyond that.
    [[nodiscard]] bool shows(double fraction) const;
    // Sixteen bins to an octave, and only those that are not empty: `upper` ends in microseconds, and `counts`.
    [[nodiscard]] std::map<std::string, std::vector<double>> histogram() const;

  private:
    std::vector<std::uint64_t> bins_;
    std::uint64_t count_ = 0;
    std::int64_t min_ = std::numeric_limits<std::int64_t>::max();
    std::int64_t max_ = 0;
    double mean_ = 0;
    double squares_ = 0;
};

}  // namespace gpupath::control
