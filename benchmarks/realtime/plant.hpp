// The simulated plant, a rotating field, and the control law for it.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/control.hpp"

namespace gpupath::realtime {

using Nanoseconds = std::int64_t;

struct Rings {
    int inputs = 96;
    int outputs = 64;
    int modes = 4;
};

class Law {
  public:
    // The first mode's phase: Kato et al. suppress theirs at 100 degrees.
    static constexpr double first_phase = 1.7453292519943295;

    explicit Law(Rings rings);

    [[nodiscard]] const std::vector<float>& weights() const { return weights_; }
    // With a copy of the weights at this address.
    [[nodiscard]] kernels::ControlLaw at(const float* weights) const;
    [[nodiscard]] kernels::ControlLaw on_host() const { return at(weights_.data()); }
    // The angle at which the first mode of these outputs points.
    [[nodiscard]] double angle_of(const std::uint32_t* outputs) const;

  private:
    Rings rings_;
    std::vector<float> weights_;
};

// A field whose first mode rotates at between 1 and 2 kHz, with a ripple in the other modes that is new in each cycle.
class Field {
  public:
    // A longer delay could be a whole rotation.
    static constexpr Nanoseconds longest_delay = 400'000;

    Field(int sensors, std::uint64_t seed);

    void sample(Nanoseconds time, kernels::Tag tag, std::uint32_t* words) const;
    [[nodiscard]] double angle(Nanoseconds time) const;
    // How long before `time` the field last pointed at this angle, in nanoseconds.
    [[nodiscard]] double delay_of(double earlier_angle, Nanoseconds time) const;

  private:
    std::uint64_t seed_;
    std::vector<float> cosines_;
    std::vector<float> sines_;
    std::vector<float> ripple_;
};

}  // namespace gpupath::realtime
