#include "benchmarks/harness/watchdog.hpp"

#include <fmt/format.h>

#include <chrono>
#include <cstdlib>

#include "benchmarks/base/errors.hpp"

namespace gpupath {

Watchdog::Watchdog(int rank, double timeout_seconds)
    : thread_([=, this](const std::stop_token& stop) { watch(stop, rank, timeout_seconds); }) {}

void Watchdog::doing(std::string activity) {
    const std::scoped_lock lock(mutex_);
    activity_ = std::move(activity);
    beat();
}

void Watchdog::watch(const std::stop_token& stop, int rank, double timeout_seconds) {
    const std::chrono::duration<double> tick(std::min(1.0, timeout_seconds / 4));
    std::unique_lock lock(mutex_);
    std::uint64_t seen = 0;
    double still = 0;
    while (!wake_.wait_for(lock, stop, tick, [&] { return stop.stop_requested(); })) {
        const std::uint64_t beats = beats_.load(std::memory_order_relaxed);
        still = beats == seen ? still + tick.count() : 0;
        seen = beats;
        if (still >= timeout_seconds) {
            const std::string cause =
                fmt::format("rank {} made no progress for {} s in {}, so the run ends here and is incomplete", rank,
                            timeout_seconds, activity_);
            fmt::print(
                stderr, "{}",
                last_lines({FailureCode::hung, cause, "if one iteration really takes that long, raise --timeout"}));
            std::_Exit(exit_failed);
        }
    }
}

}  // namespace gpupath
