// The control loop: a sensor writes, a driver responds, an actuator reads.
//
// It runs in turns. A turn is a run of consecutive cycles, which are logged in memory of a fixed size and checked
// afterwards.
#pragma once

#include <atomic>
#include <limits>
#include <span>

#include "benchmarks/realtime/driver.hpp"
#include "benchmarks/realtime/privileges.hpp"

namespace gpupath::realtime {

struct Cycle {
    Nanoseconds sampled;   // the moment of the field that the inputs show
    Nanoseconds released;  // when they were due to be written
    Nanoseconds finished;  // when the actuator had all outputs
    kernels::Tag tag;

    [[nodiscard]] Nanoseconds latency() const { return finished - released; }
    [[nodiscard]] bool misses(Nanoseconds period) const { return period > 0 && latency() > period; }
};

struct Turn {
    Nanoseconds period = 0;  // 0 is back to back
    std::size_t cycles = 0;
    // While its cycles are late, a turn continues up to this many, so that it includes all cycles that a stall delays.
    std::size_t most_cycles = 0;
    // It ends at once after more misses than this.
    std::size_t most_misses = std::numeric_limits<std::size_t>::max();
    Fault fault = Fault::none;
    // Called just before its first cycle and just after its last.
    std::function<void()> mark = [] {};
};

class Loop {
  public:
    // The sensor and the actuator are one thread or two, on these CPUs. With no CPUs they are one thread, which is
    // neither pinned nor given a priority.
    Loop(const LoopSpec& spec, const Law& law, std::unique_ptr<Driver> driver, std::uint64_t seed,
         std::vector<int> cpus = {});
    ~Loop();
    Loop(const Loop&) = delete;
    Loop& operator=(const Loop&) = delete;

    [[nodiscard]] static double log_bytes();
    // The most cycles in a turn.
    [[nodiscard]] std::size_t capacity() const;
    [[nodiscard]] Refusals refusals() const;

    // The cycles are valid until the next turn.
    std::span<const Cycle> run(const Turn& turn);
    // What is wrong with the outputs of the last turn, or an empty string.
    [[nodiscard]] std::string check() const;
    // `run` and then `check`. Throws if the outputs are wrong.
    std::span<const Cycle> run_checked(const Turn& turn);
    // The cycle's latency as the phase of its outputs shows it: how far the field had rotated when the actuator had
    // them.
    [[nodiscard]] double delay_by_phase(const Cycle& cycle) const;

    // A turn on one thread, for Case::measure.
    void begin_phases();
    Nanoseconds cycle_in_phases(Laps& laps);
    std::string end_phases(std::size_t cycles);
    void corrupt();

  private:
    void begin(bool in_phases);
    void end();
    Cycle& sample(Nanoseconds time, bool stale);
    void sense(const Turn& turn);
    const Cycle& cycle(Nanoseconds release, bool stale);
    bool actuate(std::size_t index, kernels::Tag tag);
    void keep_actuating(kernels::Tag first);
    [[nodiscard]] std::uint32_t* outputs_of(std::size_t index) const;

    LoopSpec spec_;
    const Law& law_;
    Field field_;
    std::unique_ptr<Driver> driver_;
    std::vector<int> cpus_;
    std::vector<Refusals> refusals_;
    Buffer samples_;
    Buffer received_;
    std::vector<Cycle> cycles_;
    Buffer outputs_;
    kernels::Tag tag_ = kernels::no_tag;
    std::size_t logged_ = 0;
    bool running_ = false;
    std::atomic<std::size_t> actuated_ = 0;
    std::atomic<bool> over_ = false;
};

}  // namespace gpupath::realtime
