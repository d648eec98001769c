#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <set>
#include <thread>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/base/units.hpp"
#include "benchmarks/platform/host_info.hpp"
#include "benchmarks/suites/control/latencies.hpp"
#include "benchmarks/suites/control/period_search.hpp"
#include "tests/cpp/random.hpp"

using namespace gpupath;
using namespace gpupath::control;
using namespace gpupath::realtime;
using doctest::Approx;
using doctest::Contains;

namespace {

// The CPU twin, with a disturbance in one cycle.
class FaultyDriver final : public Driver {
  public:
    // Returns whether the outputs are delivered.
    using Disturbance = std::function<bool(std::vector<std::uint32_t>&)>;

    FaultyDriver(const Law& law, kernels::Tag when, Disturbance disturbance)
        : Driver({}), law_(law), when_(when), disturbance_(std::move(disturbance)) {}

    void respond(kernels::Tag tag) override {
        std::vector<std::uint32_t> words(Rings{}.outputs);
        kernels::control_on_cpu(law_.on_host(), input().words(), words.data());
        if (tag != when_ || disturbance_(words)) {
            std::ranges::copy(words, output().words());
        }
    }

  private:
    const Law& law_;
    kernels::Tag when_;
    Disturbance disturbance_;
};

struct FaultyLoop {
    explicit FaultyLoop(FaultyDriver::Disturbance disturbance, std::vector<int> cpus = {}, Nanoseconds timeout = 60e9)
        : loop({.timeout = timeout}, law, std::make_unique<FaultyDriver>(law, 20, std::move(disturbance)), 1,
               std::move(cpus)) {}

    Law law{{}};
    Loop loop;
};

bool stall(std::vector<std::uint32_t>& /*words*/) {
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
    return true;
}

const Metric* find(const std::vector<Metric>& metrics, const std::string& name) {
    const auto metric = std::ranges::find(metrics, name, &Metric::name);
    return metric == metrics.end() ? nullptr : &*metric;
}

}  // namespace

TEST_CASE("times are whole microseconds, and read back as they are written") {
    Random random;
    for (int i = 0; i < 300; ++i) {
        const auto time = static_cast<std::int64_t>(random.between(0, 9999) * std::pow(1000, i % 3));
        CHECK(parse_microseconds(format_microseconds(time)) == time);
    }
    CHECK(parse_microseconds("0.1ms") == 100);
    for (const char* text : {"16", "1.5us", "-1us", "1e30s", "us", "1 ms", "nanus"}) {
        CHECK_THROWS_AS(parse_microseconds(text), Refusal);
    }
}

TEST_CASE("the law gives each mode its own gain and phase") {
    Random random;
    for (int i = 0; i < 40; ++i) {
        const int modes = random.between(1, 12);
        const Rings rings{random.between(2 * modes + 1, 300), random.between(2 * modes + 1, 300), modes};
        const int mode = random.between(1, modes);
        const double angle = random.skewed();
        const auto place = [&](int channel, int channels) { return 2 * std::numbers::pi * mode * channel / channels; };
        std::vector<std::uint32_t> in(rings.inputs);
        std::vector<std::uint32_t> out(rings.outputs);
        for (int j = 0; j < rings.inputs; ++j) {
            in[j] = kernels::word_of(20000 * std::cos(place(j, rings.inputs) - angle), 7);
        }
        kernels::control_on_cpu(Law(rings).on_host(), in.data(), out.data());
        const double gain = 1 - 0.5 * (mode - 1) / modes;
        for (int j = 0; j < rings.outputs; ++j) {
            const double turned = place(j, rings.outputs) - angle - Law::first_phase - (mode - 1);
            REQUIRE(std::abs(kernels::sample_of(out[j]) - 20000 * gain * std::cos(turned)) < 2);
            REQUIRE(kernels::tag_of(out[j]) == 7);
        }
    }
    CHECK(kernels::sample_of(kernels::word_of(40000, 1)) == INT16_MAX);
    CHECK(kernels::sample_of(kernels::word_of(-40000, 1)) == INT16_MIN);
}

TEST_CASE("the outputs' phase gives back any delay, in the smallest rings and after hours") {
    Random random;
    for (int i = 0; i < 2000; ++i) {
        const Rings rings{random.between(3, 9), random.between(3, 9), 1};
        const Law law(rings);
        const Field field(rings.inputs, i);
        const Nanoseconds time = Nanoseconds{random.between(1, 1 << 30)} * 99991;
        const int delay = i % 2 * random.between(0, Field::longest_delay);
        std::vector<std::uint32_t> in(rings.inputs);
        std::vector<std::uint32_t> out(rings.outputs);
        field.sample(time, 1, in.data());
        kernels::control_on_cpu(law.on_host(), in.data(), out.data());
        REQUIRE(std::abs(field.delay_of(law.angle_of(out.data()) - Law::first_phase, time + delay) - delay) < 20);
    }
}

TEST_CASE("a distribution agrees with the sorted values") {
    Random random;
    for (int i = 0; i < 30; ++i) {
        Distribution distribution;
        std::vector<double> values(random.between(2, 3000));
        for (double& value : values) {
            value = std::floor(std::pow(random.skewed(), 3) * std::pow(10, i % 10));
            distribution.add(static_cast<std::int64_t>(value));
        }
        std::ranges::sort(values);
        const auto count = static_cast<double>(values.size());
        for (const double fraction : {0.5, 0.9, 0.99, 1.0}) {
            const double exact = values[static_cast<std::size_t>(std::ceil(fraction * count - 1e-6)) - 1];
            CHECK(std::abs(distribution.quantile(fraction) - exact) <= exact / 1000);
        }
        Series series;
        series.add_batch(values);
        const Summary exact = series.as_time(1);
        CHECK(distribution.mean() == Approx(exact.mean));
        CHECK(distribution.deviation() == Approx(exact.sd));
        CHECK(distribution.max() - distribution.min() == exact.max - exact.min);

        auto histogram = distribution.histogram();
        double seen = 0;
        for (std::size_t bin = 0; bin < histogram["upper"].size(); ++bin) {
            seen += histogram["counts"][bin];
            REQUIRE(std::ranges::upper_bound(values, 1e3 * histogram["upper"][bin] + 0.5) - values.begin() == seen);
        }
        CHECK(seen == count);
    }
}

TEST_CASE("batches are whole turns in their order, and add up to the deviation of all cycles") {
    for (const std::size_t turns : {1, 31, 32, 33, 64, 65, 1000}) {
        CAPTURE(turns);
        Batches batches;
        Distribution all;
        std::set<double> ends_of_turns;
        for (std::size_t turn = 0; turn < turns; ++turn) {
            std::vector<std::int64_t> cycles(1 + kernels::mix(turn) % 20);
            for (std::int64_t& cycle : cycles) {
                all.add(cycle = static_cast<std::int64_t>(1000 * turn + kernels::mix(all.count()) % 1000));
            }
            batches.add_turn(cycles);
            ends_of_turns.insert(static_cast<double>(all.count()));
        }
        auto columns = batches.columns();
        CHECK(columns["cycles"].size() <= Batches::most);
        CHECK(columns["cycles"].size() >= std::min(turns, Batches::most / 2));
        CHECK(std::ranges::is_sorted(columns["mean"]));
        double seen = 0;
        double squares = 0;
        for (std::size_t i = 0; i < columns["cycles"].size(); ++i) {
            CHECK(ends_of_turns.contains(seen += columns["cycles"][i]));
            squares += columns["cycles"][i] *
                       (std::pow(columns["sd"][i], 2) + std::pow(columns["mean"][i] - all.mean() / 1e3, 2));
        }
        CHECK(seen == all.count());
        CHECK(1e6 * squares == Approx(std::pow(all.deviation(), 2) * (seen - 1)));
    }
}

TEST_CASE("a percentile needs ten cycles beyond it, and a miss ends after the next release") {
    std::vector<Cycle> cycles(1000);
    for (int i = 0; i < 1000; ++i) {
        cycles[i] = {.sampled = 0, .released = 5, .finished = 6 + i, .tag = 1};
    }
    Latencies latencies(900);
    latencies.add_turn(std::span(cycles).first(999));
    CHECK(find(latencies.metrics(""), "p99") == nullptr);
    latencies.add_turn(std::span(cycles).last(1));
    const std::vector<Metric> metrics = latencies.metrics("host_");
    CHECK(find(metrics, "host_p99")->summary.value == Approx(0.990));
    CHECK(find(metrics, "host_p99_9") == nullptr);
    CHECK(find(metrics, "host_jitter")->summary.value == Approx(0.999));
    CHECK(find(metrics, "host_misses")->summary.value == 100);
}

TEST_CASE("a stall shows in every cycle that it delays, past the end of the turn") {
    constexpr Nanoseconds period = 100'000;
    FaultyLoop faulty(stall);
    const std::span<const Cycle> cycles = faulty.loop.run_checked({.period = period, .cycles = 5, .most_cycles = 500});
    CHECK(std::ranges::count_if(cycles, [](const Cycle& cycle) { return cycle.misses(period); }) >= 29);
    for (std::size_t i = 1; i < cycles.size(); ++i) {
        REQUIRE(cycles[i].released - cycles[i - 1].released == period);
        REQUIRE(cycles[i].finished > cycles[i].released);
    }
    CHECK(FaultyLoop(stall).loop.run({.period = period, .cycles = 500, .most_misses = 3}).size() <= 7);
}

TEST_CASE("one wrong output in the middle of a turn is found") {
    FaultyLoop faulty([](std::vector<std::uint32_t>& words) {
        words[17] += 3 << 16;
        return true;
    });
    CHECK_THROWS_WITH(faulty.loop.run_checked({.cycles = 100}), Contains("output 17 in cycle 19"));
    CHECK(faulty.loop.run_checked({.cycles = 100}).size() == 100);
}

TEST_CASE("outputs that never come end the turn, and the thread gets back its CPUs and its policy") {
    const std::vector<int> before = allowed_cpus();
    for (std::size_t threads = 1; threads <= std::min<std::size_t>(2, before.size()); ++threads) {
        FaultyLoop faulty([](std::vector<std::uint32_t>&) { return false; },
                          {before.end() - static_cast<int>(threads), before.end()}, 20'000'000);
        CHECK_THROWS_WITH(faulty.loop.run({.cycles = 100}), Contains("did not arrive within 0.02 s"));
        CHECK(allowed_cpus() == before);
        CHECK((sched_getscheduler(0) & ~SCHED_RESET_ON_FORK) != SCHED_FIFO);
    }
}

TEST_CASE("a latency that the phase contradicts fails the case") {
    constexpr Nanoseconds period = 20'000;
    FaultyLoop faulty([](std::vector<std::uint32_t>&) { return true; });
    const std::span<const Cycle> cycles = faulty.loop.run_checked({.period = period, .cycles = 5000});
    CHECK_NOTHROW(PhaseCheck(period).add_turn(faulty.loop, cycles));
    for (const Cycle& cycle : cycles) {
        const_cast<Cycle&>(cycle).released += 300;
    }
    CHECK_THROWS_WITH(PhaseCheck(period).add_turn(faulty.loop, cycles), Contains("phase of its outputs"));
}

TEST_CASE("the search finds the period at which the misses fall to the rate") {
    Random random;
    for (int i = 0; i < 20; ++i) {
        // One cycle in a hundred is slow.
        const Nanoseconds usual = random.between(1000, 50000);
        const Nanoseconds slow = usual * random.between(2, 30);
        std::vector<Cycle> log;
        std::size_t number = 0;
        PeriodSearch search{.too_short = usual / 2,
                            .miss_rate = i % 2 == 0 ? 0.02 : 0.005,
                            .least_trial = 10'000'000,
                            .turn_length = 1'000'000,
                            .capacity = 1000,
                            .run =
                                [&](const Turn& turn) {
                                    log.resize(turn.cycles);
                                    for (Cycle& cycle : log) {
                                        cycle.finished = ++number % 100 == 0 ? slow : usual;
                                    }
                                    return std::span<const Cycle>(log);
                                },
                            .has_time = [] { return true; }};
        const Nanoseconds needed = i % 2 == 0 ? usual : slow;
        const FoundPeriod found = shortest_period(search);
        CHECK(found.failed < needed);
        CHECK(found.held >= needed);
        CHECK(found.held <= needed + needed / 10);
        CHECK(static_cast<Nanoseconds>(found.cycles + 1) * found.held > search.least_trial);
        search.has_time = [] { return false; };
        CHECK(shortest_period(search).held == 0);
    }
}

TEST_CASE("the control kernels equal their twin, and a persistent one ends by itself" * doctest::test_suite("gpu")) {
    for (const Rings rings :
         {Rings{3, 3, 1}, {96, 64, 4}, {216, 127, 3}, {96, 64, 5}, {257, 131, 64}, {31, 1001, 7}, {2100, 40, 19}}) {
        CAPTURE(rings.inputs);
        const Law law(rings);
        gpu::Stream stream;
        const auto on_device = [&](const auto& values) {
            Buffer buffer = device_memory.allocate(std::span(values).size_bytes());
            stream.copy(buffer.device, values.data(), buffer.bytes);
            stream.wait();
            return buffer;
        };
        std::vector<std::uint32_t> in(rings.inputs);
        std::vector<std::uint32_t> expected(rings.outputs);
        Field(rings.inputs, 1).sample(12345, 9, in.data());
        kernels::control_on_cpu(law.on_host(), in.data(), expected.data());
        const Buffer weights = on_device(law.weights());
        const kernels::ControlLaw there = law.at(weights.as<float>());

        for (const bool persistent : {false, true}) {
            const Buffer inputs = on_device(in);
            const Buffer outputs = on_device(std::vector<std::uint32_t>(rings.outputs));
            const Buffer sums = on_device(std::vector<std::uint64_t>(2 * rings.modes * there.blocks()));
            const Buffer receipts = on_device(std::vector<std::uint64_t>(there.blocks()));
            const kernels::ControlPorts ports{inputs.as<std::uint32_t>(), outputs.as<std::uint32_t>(),
                                              sums.as<std::uint64_t>(), receipts.as<std::uint64_t>(), persistent};
            // No second cycle comes, and no stop tag.
            persistent ? kernels::cuda_control().persist(there, ports, 9, 50'000'000, stream.handle())
                       : kernels::cuda_control().once(there, ports, 5'000'000'000, stream.handle());
            stream.wait();
            const Buffer got = outputs.on_host();
            for (int j = 0; j < rings.outputs; ++j) {
                REQUIRE(kernels::tag_of(got.as<std::uint32_t>()[j]) == 9);
                REQUIRE(std::abs(kernels::sample_of(got.as<std::uint32_t>()[j]) - kernels::sample_of(expected[j])) <=
                        1);
            }
        }
    }
}
