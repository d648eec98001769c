#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>

namespace gpupath {

// Ends this process, and through the launcher the whole job, when it stops making progress:
// a peer that is gone, a call into MPI that never returns, a kernel that never ends.
class Watchdog {
  public:
    Watchdog(int rank, double timeout_seconds);

    void beat() { beats_.fetch_add(1, std::memory_order_relaxed); }
    // Sets the activity that the message names if the time runs out.
    void doing(std::string activity);

  private:
    void watch(const std::stop_token& stop, int rank, double timeout_seconds);

    std::atomic<std::uint64_t> beats_ = 0;
    std::mutex mutex_;
    std::condition_variable_any wake_;
    std::string activity_ = "start-up";
    std::jthread thread_;
};

}  // namespace gpupath
