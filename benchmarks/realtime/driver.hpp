// A driver computes the actuator's outputs from the sensor's inputs, on the CPU or the GPU.
#pragma once

#include <memory>
#include <string>

#include "benchmarks/harness/sampler.hpp"
#include "benchmarks/memory/scheme.hpp"
#include "benchmarks/realtime/plant.hpp"

namespace gpupath::realtime {

inline Nanoseconds now() { return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count(); }

struct LoopSpec {
    std::string scheme = "cpu";   // or one of `schemes()`
    std::string driver = "none";  // on a GPU: launch, graph or persistent
    std::string wait = "spin";    // for launch and graph: spin, block or poll
    Rings rings = {};
    // How long a kernel or the host waits for the other.
    Nanoseconds timeout = 5'000'000'000;

    [[nodiscard]] bool on_gpu() const { return scheme != "cpu"; }
    [[nodiscard]] Scheme routes() const;
};

// Whole cache lines, which the CPU writes and reads quickest across PCIe.
std::size_t port_bytes(int channels);

// Returns false if it took longer than `timeout`. Makes no system call.
template <class Condition>
bool spin_until(Nanoseconds timeout, Condition met) {
    constexpr unsigned polls_between_checks = 256;
    Nanoseconds start = 0;
    for (unsigned polls = 1; !met(); ++polls) {
        if (polls == polls_between_checks) {
            start = now();
        } else if (polls % polls_between_checks == 0 && now() - start > timeout) {
            return met();
        }
    }
    return true;
}

enum Phase : std::uint8_t { input_phase, execution_phase, output_phase, phase_count };

class Driver {
  public:
    explicit Driver(const LoopSpec& spec);
    virtual ~Driver() = default;

    [[nodiscard]] const Channel& input() const { return input_; }
    [[nodiscard]] const Channel& output() const { return output_; }
    // The sensor's part: `words` fills whole cache lines.
    void write(const std::byte* words) const;

    // A run of cycles lies between these two.
    virtual void begin(kernels::Tag /*first*/, bool /*in_phases*/) {}
    virtual void end() {}

    // Called once the inputs are written. It may return before the outputs have arrived.
    virtual void respond(kernels::Tag tag) = 0;
    // The same, with a wait after each of the first two phases. Returns the GPU's own time for it, or 0.
    virtual Nanoseconds respond_in_phases(kernels::Tag tag, Laps& laps);

  private:
    Channel input_;
    Channel output_;
};

std::unique_ptr<Driver> make_driver(const LoopSpec& spec, const Law& law);
std::unique_ptr<Driver> make_gpu_driver(const LoopSpec& spec, const Law& law);
// Computes nothing. It passes the tag on after `hold`, which it reads anew in each cycle.
std::unique_ptr<Driver> make_idle_driver(const Rings& rings, const Nanoseconds& hold);

}  // namespace gpupath::realtime
