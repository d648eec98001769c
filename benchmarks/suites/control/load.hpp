// Other work on the machine while the loop runs, after Koyama's table 2.
#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "benchmarks/harness/case.hpp"

namespace gpupath::control {

// A short piece of work of a fixed size. It returns how much it did.
using Step = std::function<double()>;

struct LoadKind {
    const char* name;
    const char* unit;
    bool on_every_cpu;
    // Runs on the case's thread, and gives what makes a Step on each of the load's.
    std::function<Step()> (*prepare)(Case&);
};

const std::vector<const LoadKind*>& load_kinds();

// Repeats its steps from when it is made until it is finished or destroyed.
class Load {
  public:
    // Returns once each thread has done a step.
    Load(Case& c, const LoadKind& kind, const std::vector<int>& cpus);

    // What it did in a second. Throws if it broke off.
    double finish();

  private:
    void work(const std::stop_token& stop, const std::function<Step()>& make, const std::vector<int>& cpus);

    std::atomic<std::size_t> started_ = 0;
    std::mutex mutex_;
    double rate_ = 0;
    std::exception_ptr failure_;
    std::vector<std::jthread> threads_;
};

}  // namespace gpupath::control
