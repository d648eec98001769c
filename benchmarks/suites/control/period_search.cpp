#include "benchmarks/suites/control/period_search.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace gpupath::control {
namespace {

using realtime::Nanoseconds;

// A trial has enough cycles for the miss rate to allow at least this many misses.
constexpr double least_allowed = 20;

// Nothing if the time ran out.
std::optional<bool> holds(const PeriodSearch& search, Nanoseconds period, std::size_t cycles) {
    const auto allowed = static_cast<std::size_t>(search.miss_rate * static_cast<double>(cycles) + 1e-9);
    const std::size_t in_turn = std::clamp<std::size_t>(search.turn_length / period, 1, search.capacity / 2);
    std::size_t misses = 0;
    for (std::size_t done = 0; done < cycles && misses <= allowed;) {
        if (!search.has_time()) {
            return {};
        }
        const std::size_t left = cycles - done;
        const auto turn = search.run({.period = period,
                                      .cycles = std::min(in_turn, left),
                                      .most_cycles = left,
                                      .most_misses = allowed - misses});
        done += turn.size();
        misses += std::ranges::count_if(turn, [&](const realtime::Cycle& cycle) { return cycle.misses(period); });
    }
    return misses <= allowed;
}

}  // namespace

FoundPeriod shortest_period(const PeriodSearch& search) {
    FoundPeriod found{.failed = std::max<Nanoseconds>(search.too_short, 20)};
    while (found.held == 0 || found.held > found.failed + found.failed / 10) {
        const double between = std::sqrt(static_cast<double>(found.failed) * static_cast<double>(found.held));
        const Nanoseconds period = found.held == 0 ? 2 * found.failed : std::llround(between);
        const auto cycles =
            std::max<std::size_t>(std::ceil(least_allowed / search.miss_rate), search.least_trial / period);
        const std::optional<bool> held = holds(search, period, cycles);
        if (!held) {
            break;
        }
        found = *held ? FoundPeriod{found.failed, period, cycles} : FoundPeriod{period, found.held, found.cycles};
    }
    return found;
}

}  // namespace gpupath::control
