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

// How the client and the server wait: they poll while the stream is busy, which is fastest, and sleep once it is idle.
class Backoff {
  public:
    // Called after each pass of a polling loop. `longest` is the time to the next event that would not wake the
    // sleeper.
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
