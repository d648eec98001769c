// A small law in one warp's registers, with no barrier and no load between the inputs and the outputs.
#pragma once

#include "kernels/cuda/control.cuh"

namespace gpupath::kernels {

// NOLINTBEGIN(modernize-avoid-c-arrays): registers
// A lane has `sensors` of the inputs and `coils` of the outputs. Whatever the law lacks has a weight of zero.
template <int sensors, int coils>
class LawInRegisters {
  public:
    static constexpr int rows = 8;

    static bool holds(const ControlLaw& law) {
        return 2 * law.modes <= rows && law.inputs <= sensors * warp && law.outputs <= coils * warp;
    }

    // The gains are folded into the coils' weights.
    __device__ explicit LawInRegisters(const ControlLaw& law) : inputs_(law.inputs), outputs_(law.outputs) {
#pragma unroll
        for (int row = 0; row < rows; row += 2) {
            const bool there = row < 2 * law.modes;
            const float real = there ? law.gains[row] : 0;
            const float imaginary = there ? law.gains[row + 1] : 0;
#pragma unroll
            for (int k = 0; k < sensors; ++k) {
                sensing_[row][k] = weight(law.sensors + row * inputs_, k, there ? inputs_ : 0);
                sensing_[row + 1][k] = weight(law.sensors + (row + 1) * inputs_, k, there ? inputs_ : 0);
            }
#pragma unroll
            for (int k = 0; k < coils; ++k) {
                const float cosine = weight(law.coils + row * outputs_, k, there ? outputs_ : 0);
                const float sine = weight(law.coils + (row + 1) * outputs_, k, there ? outputs_ : 0);
                driving_[row][k] = real * cosine + imaginary * sine;
                driving_[row + 1][k] = real * sine - imaginary * cosine;
            }
        }
    }

    // Returns whether all of this lane's inputs have the tag, or any has the stop tag.
    __device__ bool read(const std::uint32_t* in, Tag tag) {
#pragma unroll
        for (int k = 0; k < sensors; ++k) {
            words_[k] = channel(k) < inputs_ ? uncached(in[channel(k)]) : tag;
        }
        return count(tag) == sensors || count(stop_tag) > 0;
    }

    [[nodiscard]] __device__ bool all_have(Tag tag) const { return __all_sync(~0U, count(tag) == sensors) != 0; }
    [[nodiscard]] __device__ Tag first_tag() const { return tag_of(__shfl_sync(~0U, words_[0], 0)); }

    __device__ void respond(std::uint32_t* out, Tag tag) const {
        float amplitudes[rows] = {};
#pragma unroll
        for (int i = 0; i < rows * sensors; ++i) {
            amplitudes[i % rows] += sensing_[i % rows][i / rows] * sample_of(words_[i / rows]);
        }
#pragma unroll
        for (int distance = warp / 2; distance > 0; distance /= 2) {
#pragma unroll
            for (float& amplitude : amplitudes) {
                amplitude += __shfl_xor_sync(~0U, amplitude, distance);
            }
        }
        float currents[coils] = {};
#pragma unroll
        for (int i = 0; i < rows * coils; ++i) {
            currents[i % coils] += driving_[i / coils][i % coils] * amplitudes[i / coils];
        }
#pragma unroll
        for (int k = 0; k < coils; ++k) {
            if (channel(k) < outputs_) {
                uncached(out[channel(k)]) = word_of(currents[k], tag);
            }
        }
    }

  private:
    __device__ static int channel(int k) { return k * warp + static_cast<int>(threadIdx.x); }
    __device__ static float weight(const float* row, int k, int count) {
        return channel(k) < count ? row[channel(k)] : 0;
    }

    [[nodiscard]] __device__ int count(Tag tag) const {
        int found = 0;
#pragma unroll
        for (const std::uint32_t word : words_) {
            found += tag_of(word) == tag ? 1 : 0;
        }
        return found;
    }

    int inputs_;
    int outputs_;
    float sensing_[rows][sensors];
    float driving_[rows][coils];
    std::uint32_t words_[sensors];
};
// NOLINTEND(modernize-avoid-c-arrays)

template <class Law, bool persistent>
__global__ void __launch_bounds__(warp)
    control_in_registers(const ControlLaw weights, const ControlPorts ports, Tag tag, std::uint64_t timeout_ns) {
    std::uint64_t start = ports.receipts != nullptr ? nanoseconds() : 0;
    Law law(weights);
    do {
        if constexpr (persistent) {
            await(timeout_ns, [&] { return law.read(ports.in, tag); });
            if (!law.all_have(tag)) {
                return;
            }
            start = ports.receipts != nullptr ? nanoseconds() : 0;
        } else {
            law.read(ports.in, tag);
            tag = law.first_tag();
        }
        law.respond(ports.out, tag);
        if (ports.receipts != nullptr) {
            give_receipt(ports, tag, start);
        }
        tag = tag_after(tag);
    } while (persistent);
}

// Returns false if the law is too large.
template <bool persistent>
bool launch_in_registers(const ControlLaw& law, const ControlPorts& ports, Tag first, std::uint64_t timeout_ns,
                         StreamHandle stream) {
    using Small = LawInRegisters<3, 2>;
    using Large = LawInRegisters<8, 4>;
    if (Small::holds(law)) {
        control_in_registers<Small, persistent><<<1, warp, 0, stream>>>(law, ports, first, timeout_ns);
    } else if (Large::holds(law)) {
        control_in_registers<Large, persistent><<<1, warp, 0, stream>>>(law, ports, first, timeout_ns);
    }
    return Large::holds(law);
}

}  // namespace gpupath::kernels
