// Finds the shortest period that holds, by running the loop at longer and longer ones and then bisecting.
#pragma once

#include <functional>

#include "benchmarks/realtime/loop.hpp"

namespace gpupath::control {

struct PeriodSearch {
    realtime::Nanoseconds too_short;  // known not to hold
    double miss_rate;
    // Long stalls are rare, so a trial of many cycles that is over in a moment would prove nothing.
    realtime::Nanoseconds least_trial;
    realtime::Nanoseconds turn_length;
    std::size_t capacity;
    std::function<std::span<const realtime::Cycle>(const realtime::Turn&)> run;
    std::function<bool()> has_time;
};

// Within a tenth of each other, unless the time ran out.
struct FoundPeriod {
    realtime::Nanoseconds failed;
    realtime::Nanoseconds held = 0;  // 0 if none did
    std::size_t cycles = 0;          // of the trial that held
};

FoundPeriod shortest_period(const PeriodSearch& search);

}  // namespace gpupath::control
