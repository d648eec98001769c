#include <algorithm>
#include <array>

#include "kernels/control.hpp"

// The CPU's form is timed against the GPU's, so it gets the widest vectors that the processor has.
#ifdef __x86_64__
#define GPUPATH_WIDEST_VECTORS [[gnu::target_clones("avx512f", "fma", "default")]]
#else
#define GPUPATH_WIDEST_VECTORS
#endif

namespace gpupath::kernels {
namespace {

// Separate sums, which the compiler may keep in vectors without reordering any.
constexpr int lanes = 32;
using Lanes = std::array<float, lanes>;

[[gnu::always_inline]] inline float dot(const float* row, const float* samples, int count) {
    Lanes sums{};
    int i = 0;
    for (; i + lanes <= count; i += lanes) {
        for (int lane = 0; lane < lanes; ++lane) {
            sums[lane] += row[i + lane] * samples[i + lane];
        }
    }
    for (int half = lanes / 2; half > 0; half /= 2) {
        for (int lane = 0; lane < half; ++lane) {
            sums[lane] += sums[lane + half];
        }
    }
    for (; i < count; ++i) {
        sums[0] += row[i] * samples[i];
    }
    return sums[0];
}

GPUPATH_WIDEST_VECTORS void apply(const ControlLaw law, const std::uint32_t* in, std::uint32_t* out) {
    alignas(64) std::array<float, most_channels> samples;
    alignas(64) std::array<float, most_channels> currents;
    for (int i = 0; i < law.inputs; ++i) {
        samples[i] = sample_of(in[i]);
    }
    std::fill_n(currents.begin(), law.outputs, 0.0F);
    for (int row = 0; row < 2 * law.modes; row += 2) {
        const float a = dot(law.sensors + row * law.inputs, samples.data(), law.inputs);
        const float b = dot(law.sensors + (row + 1) * law.inputs, samples.data(), law.inputs);
        const float cosine = law.gains[row] * a - law.gains[row + 1] * b;
        const float sine = law.gains[row + 1] * a + law.gains[row] * b;
        const float* coils = law.coils + row * law.outputs;
        for (int j = 0; j < law.outputs; ++j) {
            currents[j] += cosine * coils[j] + sine * coils[law.outputs + j];
        }
    }
    const Tag tag = tag_of(in[0]);
    for (int j = 0; j < law.outputs; ++j) {
        out[j] = word_of(currents[j], tag);
    }
}

}  // namespace

void control_on_cpu(const ControlLaw& law, const std::uint32_t* in, std::uint32_t* out) { apply(law, in, out); }

}  // namespace gpupath::kernels
