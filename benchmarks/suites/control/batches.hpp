// The mean and deviation of consecutive runs of turns, from which a reader takes the deviation's interval.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace gpupath::control {

// A batch is whole turns, so the cycles that one stall delays are all in one. Neighbours merge when there are too many.
class Batches {
  public:
    static constexpr std::size_t most = 32;

    void add_turn(std::span<const std::int64_t> nanoseconds);
    // Each batch's `cycles`, and in microseconds their `mean` and `sd`, which is taken over all and not one fewer.
    [[nodiscard]] std::map<std::string, std::vector<double>> columns() const;

  private:
    struct Moments {
        double count = 0;
        double mean = 0;
        double squares = 0;

        void merge(const Moments& other);
    };

    std::vector<Moments> batches_;
    std::size_t turns_ = 0;
    std::size_t turns_in_batch_ = 1;
};

}  // namespace gpupath::control
