#pragma once

#include <ctime>
#include <thread>

#include "benchmarks/harness/sampler.hpp"

namespace gpupath::camera {

inline double thread_cpu_seconds() {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

// How both ends wait. They poll while the stream is busy, which is quickest, and sleep once it is not.
class Backoff {
  public:
    // After each turn of a loop. `longest` is the time to the next thing that would wake no sleeper.
    template <class Sleeper>
    void after(bool busy, Sleeper& sleeper, double longest) {
        if (busy) {
            latest_ = Clock::now();
        } else if (const double idle = seconds_since(latest_); idle > polling_seconds && longest > shortest_sleep) {
            sleeper.sleep(longest - shortest_sleep / 2);
        } else if (idle > polling_seconds / 4) {
            std::this_thread::yield();
        }
    }

  private:
    static constexpr double polling_seconds = 50e-6;
    // Linux wakes a sleeper about half of this late.
    static constexpr double shortest_sleep = 120e-6;

    Clock::time_point latest_ = Clock::now();
};

}  // namespace gpupath::camera
