#include "benchmarks/realtime/plant.hpp"

#include <cmath>
#include <numbers>

namespace gpupath::realtime {
namespace {

constexpr double rotation = 2 * std::numbers::pi;
constexpr double mean_hertz = 1500;
constexpr double swing_hertz = 500;
constexpr double swings_per_second = 50;
// In counts. With these no sensor or coil saturates.
constexpr double amplitude = 16000;
constexpr double ripple_amplitude = 4000;

// From -1 to 1.
double uniform(std::uint64_t seed) { return static_cast<double>(kernels::mix(seed) >> 11) * 0x1p-52 - 1; }

void add_rows(std::vector<float>& weights, int modes, int channels, double scale) {
    std::vector<float> cosines(channels);
    std::vector<float> sines(channels);
    for (int i = 0; i < channels; ++i) {
        cosines[i] = scale * std::cos(rotation * i / channels);
        sines[i] = scale * std::sin(rotation * i / channels);
    }
    for (int mode = 1; mode <= modes; ++mode) {
        for (const std::vector<float>* table : {&cosines, &sines}) {
            for (int i = 0; i < channels; ++i) {
                weights.push_back((*table)[mode * i % channels]);
            }
        }
    }
}

double angle_at(double seconds) {
    return rotation * mean_hertz * seconds +
           swing_hertz / swings_per_second * std::sin(rotation * swings_per_second * seconds);
}

double speed_at(double seconds) {
    return rotation * (mean_hertz + swing_hertz * std::cos(rotation * swings_per_second * seconds));
}

// The field repeats each second, so that an angle is as exact after an hour as at first.
double seconds_of(Nanoseconds time) { return static_cast<double>(time % 1'000'000'000) / 1e9; }

}  // namespace

Law::Law(Rings rings) : rings_(rings) {
    add_rows(weights_, rings.modes, rings.inputs, 2.0 / rings.inputs);
    add_rows(weights_, rings.modes, rings.outputs, 1);
    for (int mode = 0; mode < rings.modes; ++mode) {
        const double gain = 1 - 0.5 * mode / rings.modes;
        weights_.push_back(gain * std::cos(first_phase + mode));
        weights_.push_back(gain * std::sin(first_phase + mode));
    }
}

kernels::ControlLaw Law::at(const float* weights) const {
    const auto [inputs, outputs, modes] = rings_;
    return {inputs, outputs, modes, weights, weights + 2 * modes * inputs, weights + 2 * modes * (inputs + outputs)};
}

double Law::angle_of(const std::uint32_t* outputs) const {
    const float* coils = on_host().coils;
    double cosine = 0;
    double sine = 0;
    for (int j = 0; j < rings_.outputs; ++j) {
        cosine += coils[j] * static_cast<double>(kernels::sample_of(outputs[j]));
        sine += coils[rings_.outputs + j] * static_cast<double>(kernels::sample_of(outputs[j]));
    }
    return std::atan2(sine, cosine);
}

Field::Field(int sensors, std::uint64_t seed) : seed_(seed), cosines_(sensors), sines_(sensors), ripple_(sensors) {
    double cosine = 0;
    double sine = 0;
    for (int i = 0; i < sensors; ++i) {
        cosines_[i] = std::cos(rotation * i / sensors);
        sines_[i] = std::sin(rotation * i / sensors);
        ripple_[i] = uniform(~seed + i);
        cosine += 2.0 / sensors * ripple_[i] * cosines_[i];
        sine += 2.0 / sensors * ripple_[i] * sines_[i];
    }
    // The ripple must not turn the first mode.
    for (int i = 0; i < sensors; ++i) {
        ripple_[i] -= cosine * cosines_[i] + sine * sines_[i];
    }
}

double Field::angle(Nanoseconds time) const { return angle_at(seconds_of(time)); }

void Field::sample(Nanoseconds time, kernels::Tag tag, std::uint32_t* words) const {
    const double now = angle(time);
    const auto cosine = static_cast<float>(amplitude * std::cos(now));
    const auto sine = static_cast<float>(amplitude * std::sin(now));
    const auto ripple = static_cast<float>(ripple_amplitude * uniform(seed_ + tag));
    for (std::size_t i = 0; i < ripple_.size(); ++i) {
        words[i] = kernels::word_of(cosine * cosines_[i] + sine * sines_[i] + ripple * ripple_[i], tag);
    }
}

double Field::delay_of(double earlier_angle, Nanoseconds time) const {
    const double now = seconds_of(time);
    const double current = angle_at(now);
    // Rounding can make a very short lag negative, so a tenth of the circle is left for that.
    const double lag = std::remainder(current - earlier_angle - 0.4 * rotation, rotation) + 0.4 * rotation;
    double delay = lag / speed_at(now);
    for (int step = 0; step < 2; ++step) {
        delay += (lag - (current - angle_at(now - delay))) / speed_at(now - delay);
    }
    return 1e9 * delay;
}

}  // namespace gpupath::realtime
