#pragma once

#include <deque>

#include "benchmarks/platform/gpu/fft.hpp"
#include "benchmarks/suites/recording/stage.hpp"

namespace gpupath::recording {

// Forward, it fills each slot with the spectra of a new signal. Inverse, it turns each slot's spectra back into the
// signal. It uses cuFFT where the GPU can reach the ring, and the CPU otherwise.
class Transform final : public Stage {
  public:
    static constexpr std::size_t cuda_streams = 4;

    // If `staged`, the slots for the link are in pinned memory, and the GPU copies to or from them.
    Transform(const Ring& ring, kernels::Direction direction, bool staged);
    ~Transform() override;
    Transform(const Transform&) = delete;
    Transform& operator=(const Transform&) = delete;

    [[nodiscard]] const Ring& wire() const { return wire_; }
    // Starts again from block 0, of the signal with this seed. `compare` is for the inverse.
    void begin(std::uint64_t seed, bool compare);
    void start(std::uint64_t number) override;
    std::uint64_t done() override;
    [[nodiscard]] kernels::Findings findings() const;

  private:
    struct Queue {
        Buffer signal;
        gpu::Stream stream;
        std::unique_ptr<gpu::Fft> fft;
    };

    void work_on(Queue& queue, kernels::Complex* spectra, kernels::Rows rows);

    Ring ring_;
    Ring wire_;
    kernels::Direction direction_;
    bool on_gpu_;
    Buffer findings_;
    std::deque<Queue> queues_;
    std::vector<gpu::Event> events_;  // by slot
    std::uint64_t seed_ = 0;
    bool compare_ = false;
    std::uint64_t started_ = 0;
    std::uint64_t done_ = 0;
};

}  // namespace gpupath::recording
