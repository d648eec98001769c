#include "benchmarks/base/statistics.hpp"

#include <doctest/doctest.h>

#include <array>
#include <numeric>

#include "tests/cpp/random.hpp"

using namespace gpupath;

TEST_CASE("the median's interval uses the binomial order statistics") {
    for (const auto [n, low] : {std::array{6, 1}, {8, 1}, {9, 2}, {10, 2}, {20, 6}, {100, 40}, {2000, 956}}) {
        std::vector<double> ranks(n);
        std::iota(ranks.begin(), ranks.end(), 1);
        CHECK(median_interval(ranks).low == low);
        CHECK(median_interval(ranks).high == n + 1 - low);
    }
}

TEST_CASE("the interval holds the true median although samples in a batch are correlated") {
    Random random;
    int covered = 0;
    for (int trial = 0; trial < 1000; ++trial) {
        Series series;
        for (int batch = 0; batch < 25; ++batch) {
            const double level = random.skewed();
            series.add_batch(std::array{level * 0.999, level, level, level * 1.001, level * 30});
        }
        const Interval interval = series.as_time(1).ci95;
        covered += interval.low <= 1 && 1 <= interval.high ? 1 : 0;
    }
    CHECK(covered >= 940);
    CHECK(covered <= 980);
}

TEST_CASE("a summary of known times") {
    Series series;
    series.add_batch(std::array{1.0, 2.0, 3.0});
    series.add_batch(std::array{4.0, 4.0, 10.0});
    const Summary time = series.as_time(10);
    CHECK(time.value == 30);
    CHECK(time.mean == 40);
    CHECK(time.sd == doctest::Approx(31.6227766));
    CHECK(time.p99 == doctest::Approx(97));
    CHECK(time.ci95.low == 10);
    CHECK(time.ci95.high == 100);
    CHECK(time.samples == 6);

    const Summary rate = series.as_rate(12);
    CHECK(rate.value == 4);
    CHECK(rate.mean == 3);
    CHECK(rate.p99 == doctest::Approx(12 / 9.7));
    CHECK(rate.min == doctest::Approx(1.2));
    CHECK(rate.max == 12);
}

TEST_CASE("a summary's figures are always in order") {
    Random random;
    for (int trial = 0; trial < 500; ++trial) {
        Series series;
        for (int batch = random.between(1, 30); batch > 0; --batch) {
            std::vector<double> samples(random.between(1, 9));
            for (double& sample : samples) {
                sample = random.skewed();
            }
            series.add_batch(samples);
        }
        for (const Summary& s : {series.as_time(1e6), series.as_rate(3)}) {
            REQUIRE(s.min <= s.ci95.low);
            REQUIRE(s.ci95.low <= s.value);
            REQUIRE(s.value <= s.ci95.high);
            REQUIRE(s.ci95.high <= s.max);
            REQUIRE((s.min <= s.p99 && s.p99 <= s.max));
        }
    }
}
