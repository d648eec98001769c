#pragma once

#include <string>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/platform/gpu/stream.hpp"
#include "kernels/fft.hpp"

namespace gpupath::gpu {

// A cuFFT plan for a number of rows, on one stream.
class Fft {
  public:
    // Why cuFFT cannot be used, if it cannot.
    static MaybeSkip problem();

    Fft(Stream& stream, std::size_t rows);
    ~Fft();
    Fft(const Fft&) = delete;
    Fft& operator=(const Fft&) = delete;

    void enqueue(const kernels::Complex* from, kernels::Complex* to, kernels::Direction direction);

  private:
    Stream& stream_;
    int plan_ = 0;
    int (*destroy_)(int);
};

}  // namespace gpupath::gpu
