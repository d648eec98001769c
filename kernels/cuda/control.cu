// Each block projects its own sensors and drives its own coils, so every word crosses PCIe once.
#include "kernels/cuda/control.cuh"
#include "kernels/cuda/control_in_registers.cuh"

namespace gpupath::kernels {
namespace {

constexpr int loads = channels_per_block / warp;
static_assert(2 * most_modes <= channels_per_block);

struct Slice {
    int begin;
    int count;
};

__device__ Slice slice_of(int channels) {
    // Whole warps, so that their loads and stores stay aligned.
    const int each = ((channels - 1) / static_cast<int>(gridDim.x) / warp + 1) * warp;
    const int begin = min(channels, each * static_cast<int>(blockIdx.x));
    return {begin, min(each, channels - begin)};
}

// A warp for each mode. Gain and phase are linear, so a block can apply them to its part of the sum.
template <class Store>
__device__ void project(const ControlLaw& law, Slice sensors, const float* samples, Store store) {
    const int lane = static_cast<int>(threadIdx.x) % warp;
    float own[loads];  // NOLINT(modernize-avoid-c-arrays): registers
#pragma unroll
    for (int k = 0; k < loads; ++k) {
        own[k] = k * warp + lane < sensors.count ? samples[k * warp + lane] : 0;
    }
#pragma unroll 2
    for (int row = 2 * (static_cast<int>(threadIdx.x) / warp); row < 2 * law.modes;
         row += 2 * channels_per_block / warp) {
        const float* weights = law.sensors + row * law.inputs + sensors.begin + lane;
        const float real = __ldg(law.gains + row);
        const float imaginary = __ldg(law.gains + row + 1);
        // All loads come first, so that they wait together.
        float cosines[loads];  // NOLINT(modernize-avoid-c-arrays): registers
        float sines[loads];    // NOLINT(modernize-avoid-c-arrays)
#pragma unroll
        for (int k = 0; k < loads; ++k) {
            const bool there = k * warp + lane < sensors.count;
            cosines[k] = there ? __ldg(weights + k * warp) : 0;
            sines[k] = there ? __ldg(weights + law.inputs + k * warp) : 0;
        }
        float a = 0;
        float b = 0;
#pragma unroll
        for (int k = 0; k < loads; ++k) {
            a += cosines[k] * own[k];
            b += sines[k] * own[k];
        }
        for (int distance = warp / 2; distance > 0; distance /= 2) {
            a += __shfl_xor_sync(~0U, a, distance);
            b += __shfl_xor_sync(~0U, b, distance);
        }
        if (lane < 2) {
            store(row + lane, lane == 0 ? real * a - imaginary * b : imaginary * a + real * b);
        }
    }
}

// Adds up all blocks' parts of this thread's row. Returns whether all were there.
__device__ bool gather(const ControlLaw& law, const ControlPorts& ports, Tag tag, float& sum) {
    bool complete = true;
    float total = 0;
#pragma unroll 8
    for (unsigned block = 0; block < gridDim.x; ++block) {
        const std::uint64_t word = uncached(ports.partial_sums[block * 2 * law.modes + threadIdx.x]);
        complete &= tag_of(word) == tag;
        total += __uint_as_float(word >> 32);
    }
    sum = total;
    return complete;
}

// Takes `rows` at a time, so that their loads wait together.
template <int rows>
__device__ void add_rows(const float* weights, int stride, const float* amplitudes, int& row, int end, float& sum) {
#pragma unroll 1
    for (; row + rows <= end; row += rows) {
        float loaded[rows];  // NOLINT(modernize-avoid-c-arrays): registers
#pragma unroll
        for (int k = 0; k < rows; ++k) {
            loaded[k] = __ldg(weights + (row + k) * stride);
        }
#pragma unroll
        for (int k = 0; k < rows; ++k) {
            sum += loaded[k] * amplitudes[row + k];
        }
    }
}

__device__ float current_of(const ControlLaw& law, int coil, const float* amplitudes) {
    float sum = 0;
    int row = 0;
    add_rows<32>(law.coils + coil, law.outputs, amplitudes, row, 2 * law.modes, sum);
    add_rows<8>(law.coils + coil, law.outputs, amplitudes, row, 2 * law.modes, sum);
    add_rows<2>(law.coils + coil, law.outputs, amplitudes, row, 2 * law.modes, sum);
    return sum;
}

// The rest of a cycle, once the block has its samples. Returns false if the wait for another block timed out.
__device__ bool respond(const ControlLaw& law, const ControlPorts& ports, Slice sensors, Slice coils,
                        const float* samples, Tag tag, std::uint64_t timeout_ns) {
    __shared__ float amplitudes[2 * most_modes];  // NOLINT(modernize-avoid-c-arrays): shared memory
    const auto thread = static_cast<int>(threadIdx.x);
    project(law, sensors, samples, [&](int row, float part) {
        if (gridDim.x == 1) {
            amplitudes[row] = part;
        } else {
            uncached(ports.partial_sums[blockIdx.x * 2 * law.modes + row]) =
                std::uint64_t{__float_as_uint(part)} << 32 | tag;
        }
    });
    // The next cycle does not wait for a block with no coils, and could overwrite what such a block waited for.
    const bool gathers = gridDim.x > 1 && coils.count > 0 && thread < 2 * law.modes;
    const bool going = !gathers || await(timeout_ns, [&] { return gather(law, ports, tag, amplitudes[thread]); });
    if (__syncthreads_and(going ? 1 : 0) == 0) {
        return false;
    }
    if (thread < coils.count) {
        uncached(ports.out[coils.begin + thread]) = word_of(current_of(law, coils.begin + thread, amplitudes), tag);
    }
    return true;
}

// A block with no sensors still has to learn the tag, from the last one.
__device__ const std::uint32_t* input_of_thread(const ControlLaw& law, const ControlPorts& ports, Slice sensors) {
    const auto thread = static_cast<int>(threadIdx.x);
    return thread < max(1, sensors.count) ? ports.in + min(sensors.begin + thread, law.inputs - 1) : nullptr;
}

__global__ void __launch_bounds__(channels_per_block, 1)
    control_once(const ControlLaw law, const ControlPorts ports, std::uint64_t timeout_ns) {
    __shared__ float samples[channels_per_block];  // NOLINT(modernize-avoid-c-arrays): shared memory
    __shared__ Tag tag;
    const std::uint64_t start = nanoseconds();
    const Slice sensors = slice_of(law.inputs);
    if (const std::uint32_t* input = input_of_thread(law, ports, sensors); input != nullptr) {
        const std::uint32_t word = uncached(*input);
        samples[threadIdx.x] = sample_of(word);
        if (threadIdx.x == 0) {
            tag = tag_of(word);
        }
    }
    __syncthreads();
    if (respond(law, ports, sensors, slice_of(law.outputs), samples, tag, timeout_ns) && ports.receipts != nullptr) {
        give_receipt(ports, tag, start);
    }
}

__global__ void __launch_bounds__(channels_per_block, 1)
    control_persistent(const ControlLaw law, const ControlPorts ports, Tag tag, std::uint64_t timeout_ns) {
    __shared__ float samples[channels_per_block];  // NOLINT(modernize-avoid-c-arrays): shared memory
    const Slice sensors = slice_of(law.inputs);
    const Slice coils = slice_of(law.outputs);
    const std::uint32_t* input = input_of_thread(law, ports, sensors);
    for (;; tag = tag_after(tag)) {
        std::uint32_t word = tag;
        if (input != nullptr) {
            await(timeout_ns, [&] {
                word = uncached(*input);
                return tag_of(word) == tag || tag_of(word) == stop_tag;
            });
            samples[threadIdx.x] = sample_of(word);
        }
        if (__syncthreads_and(tag_of(word) == tag ? 1 : 0) == 0) {
            return;
        }
        const std::uint64_t start = ports.receipts != nullptr ? nanoseconds() : 0;
        if (!respond(law, ports, sensors, coils, samples, tag, timeout_ns)) {
            return;
        }
        if (ports.receipts != nullptr) {
            give_receipt(ports, tag, start);
        }
    }
}

void once(const ControlLaw& law, const ControlPorts& ports, std::uint64_t timeout_ns, StreamHandle stream) {
    if (!launch_in_registers<false>(law, ports, no_tag, timeout_ns, stream)) {
        control_once<<<law.blocks(), channels_per_block, 0, stream>>>(law, ports, timeout_ns);
    }
    check_launch("control_once");
}

void persist(const ControlLaw& law, const ControlPorts& ports, Tag first, std::uint64_t timeout_ns,
             StreamHandle stream) {
    if (!launch_in_registers<true>(law, ports, first, timeout_ns, stream)) {
        control_persistent<<<law.blocks(), channels_per_block, 0, stream>>>(law, ports, first, timeout_ns);
    }
    check_launch("control_persistent");
}

}  // namespace

const ControlKernels& cuda_control() {
    static constexpr ControlKernels kernels{once, persist};
    return kernels;
}

}  // namespace gpupath::kernels
