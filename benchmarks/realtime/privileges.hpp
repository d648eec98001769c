// What a real-time loop asks of Linux. Each lasts as long as its owner, and each may be refused.
#pragma once

#include <sched.h>

#include <vector>

namespace gpupath::realtime {

// Each is the errno of the refusal, or 0.
struct Refusals {
    int pinning = 0;
    int priority = 0;
};

// Holds the calling thread to these CPUs. Returns errno, or 0.
int pin_to(const std::vector<int>& cpus);

// Pins the calling thread and gives it SCHED_FIFO.
class RealTimeThread {
  public:
    // Below the threads of interrupts, which the GPU's driver needs.
    static constexpr int priority = 40;

    explicit RealTimeThread(int cpu);
    ~RealTimeThread();
    RealTimeThread(const RealTimeThread&) = delete;
    RealTimeThread& operator=(const RealTimeThread&) = delete;

    [[nodiscard]] Refusals refusals() const { return refusals_; }

  private:
    std::vector<int> cpus_before_;
    int policy_before_;
    sched_param priority_before_{};
    Refusals refusals_;
};

// Keeps the process's pages in memory, from when each is first touched.
class LockedMemory {
  public:
    LockedMemory();
    ~LockedMemory();
    LockedMemory(const LockedMemory&) = delete;
    LockedMemory& operator=(const LockedMemory&) = delete;

    [[nodiscard]] int refusal() const { return refusal_; }

  private:
    int refusal_;
};

}  // namespace gpupath::realtime
