// Repeats one call, and keeps apart the system calls of its first use, of its steady state, and of all else.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "benchmarks/harness/sampler.hpp"
#include "benchmarks/realtime/syscall_counter.hpp"

namespace gpupath::syscalls {

using ByName = std::map<std::string, std::uint64_t>;

std::uint64_t total(const ByName& calls);

struct Findings {
    ByName first;
    ByName steady;
    std::uint64_t repeats = 0;  // in the steady state

    // A fresh process returns its findings as numbers.
    [[nodiscard]] std::vector<double> as_numbers() const;
    static Findings from_numbers(const std::vector<double>& numbers);
};

struct TrialSettings {
    std::uint64_t repeats;
    double budget;
    Fault fault = Fault::none;
    std::function<void()> on_progress = [] {};
};

class Trial {
  public:
    // The calls before the steady state, the first use among them.
    static constexpr std::uint64_t warm_up = 10;

    Trial(SyscallCounter& counter, const TrialSettings& settings) : counter_(counter), settings_(settings) {}

    // Starts a repeat, if there is one more. The budget ends them only once a system call was seen, so a finding
    // of none always rests on all the repeats that were asked for.
    bool next();
    [[nodiscard]] bool last() const { return last_; }
    // Never 0, and in no byte what it was in the repeat before.
    [[nodiscard]] std::uint32_t token() const { return 0x01010101U * (1 + started_ % 255); }

    // Once in each repeat. For --inject stale, every call but the first is left out.
    void count(const std::function<void()>& call);
    // Throws unless the call had its effect.
    void expect(std::uint64_t found, std::uint64_t wanted, const char* what) const;

    [[nodiscard]] const Findings& findings() const { return findings_; }

  private:
    SyscallCounter& counter_;
    const TrialSettings& settings_;
    Findings findings_;
    std::uint64_t started_ = 0;
    bool last_ = false;
    Clock::time_point steady_since_;
};

}  // namespace gpupath::syscalls
