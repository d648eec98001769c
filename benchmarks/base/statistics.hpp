#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace gpupath {

// With fewer batches, not even their whole range holds the median with 95% confidence.
inline constexpr std::size_t batches_for_interval = 6;

struct Interval {
    double low;
    double high;
};

// Interpolates between the two nearest of some sorted values.
double quantile(std::span<const double> sorted, double fraction);
double median(std::vector<double> values);
// The distribution-free 95% interval of the median of sorted, independent values: two order statistics.
Interval median_interval(std::span<const double> sorted);

struct Summary {
    double value = 0;  // the median of the batches' medians
    Interval ci95{};   // of that; the range of all samples where there are too few batches
    double mean = 0;
    double sd = 0;
    double min = 0;
    double p99 = 0;
    double max = 0;
    std::size_t samples = 0;
    std::size_t batches = 0;

    // Computed from other figures, so it has only a value and an interval.
    [[nodiscard]] bool derived() const { return samples == 0; }
};

// Times in seconds. Samples taken back to back are correlated, so the interval is taken over batches.
class Series {
  public:
    void add_batch(std::span<const double> seconds);

    [[nodiscard]] bool empty() const { return samples_.empty(); }
    [[nodiscard]] std::size_t batches() const { return medians_.size(); }
    [[nodiscard]] double median() const { return quantile(medians_, 0.5); }
    // The larger distance from the median to an end of its interval, over the median.
    [[nodiscard]] double uncertainty() const;

    // Of seconds x factor.
    [[nodiscard]] Summary as_time(double factor) const;
    // Of amount / seconds. The mean is the amount over the mean time, and p99 is the slow end.
    [[nodiscard]] Summary as_rate(double amount) const;

  private:
    [[nodiscard]] Interval interval() const;

    std::vector<double> samples_;
    std::vector<double> medians_;  // sorted
};

}  // namespace gpupath
