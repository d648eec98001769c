#pragma once

#include <random>

// Property tests draw the same cases on every run.
class Random {
  public:
    int between(int low, int high) { return std::uniform_int_distribution(low, high)(engine_); }
    double skewed() { return std::lognormal_distribution(0.0, 0.5)(engine_); }

  private:
    std::mt19937_64 engine_{20130408};  // NOLINT(bugprone-random-generator-seed)
};
