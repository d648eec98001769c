// A feedback law for a ring of sensors and a ring of coils: project the sensors onto rotating modes, apply each mode's
// gain and phase, and map the modes to the coils.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/portable.hpp"

namespace gpupath::kernels {

inline constexpr int most_modes = 64;
// A block takes up to this many sensors and coils. The blocks wait for each other, so all must be running.
inline constexpr int channels_per_block = 256;
inline constexpr int most_control_blocks = 32;
inline constexpr int most_channels = channels_per_block * most_control_blocks;

// A 16-bit sample travels in one word with the tag of its cycle, so that its reader needs no flag and no fence.
using Tag = std::uint16_t;
inline constexpr Tag no_tag = 0;
inline constexpr Tag stop_tag = 0xFFFF;

GPUPATH_HOST_DEVICE constexpr Tag tag_after(Tag tag) { return tag + 1 == stop_tag ? 1 : tag + 1; }
GPUPATH_HOST_DEVICE constexpr Tag tag_of(std::uint64_t word) { return static_cast<Tag>(word); }
GPUPATH_HOST_DEVICE constexpr std::int16_t sample_of(std::uint32_t word) {
    return static_cast<std::int16_t>(word >> 16);
}
// Rounds, and saturates as a converter does.
GPUPATH_HOST_DEVICE constexpr std::uint32_t word_of(float value, Tag tag) {
    const auto whole = static_cast<std::int32_t>(value + (value < 0 ? -0.5F : 0.5F));
    const std::int32_t capped = whole > INT16_MAX ? INT16_MAX : whole;
    return static_cast<std::uint32_t>(capped < INT16_MIN ? INT16_MIN : capped) << 16 | tag;
}

struct ControlLaw {
    int inputs;
    int outputs;
    int modes;
    // For each mode: a cosine row and a sine row over the sensors, the same over the coils, and a complex gain.
    const float* sensors;
    const float* coils;
    const float* gains;

    // Enough for the channels, and more where the weights would otherwise not stay in a multiprocessor's cache.
    [[nodiscard]] int blocks() const {
        constexpr int weights_per_block = 8192;
        const int for_weights = (2 * modes * (inputs + outputs) - 1) / weights_per_block + 1;
        const int for_channels = (std::max(inputs, outputs) - 1) / channels_per_block + 1;
        return std::clamp(for_weights, for_channels, most_control_blocks);
    }
};

struct ControlPorts {
    const std::uint32_t* in;
    std::uint32_t* out;
    // In device memory and zero at first: two words for each mode and block.
    std::uint64_t* partial_sums;
    // Null, or in pinned memory: each block's tag once its outputs are stored, with its nanoseconds above the tag.
    std::uint64_t* receipts;
    // Whether a receipt waits until a copy would find the outputs.
    bool receipts_follow_outputs = false;
};

// One cycle. The outputs get the tag of the inputs.
void control_on_cpu(const ControlLaw&, const std::uint32_t* in, std::uint32_t* out);

// A kernel that has waited for `timeout_ns` ends by itself.
struct ControlKernels {
    void (*once)(const ControlLaw&, const ControlPorts&, std::uint64_t timeout_ns, StreamHandle);
    // Serves the cycles from `first` on, until the inputs carry `stop_tag`.
    void (*persist)(const ControlLaw&, const ControlPorts&, Tag first, std::uint64_t timeout_ns, StreamHandle);
};

const ControlKernels& cuda_control();

}  // namespace gpupath::kernels
