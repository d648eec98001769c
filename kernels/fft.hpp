#pragma once

#include "kernels/chirp.hpp"

namespace gpupath::kernels {

// The sign of the exponent, as cuFFT has it. Neither direction scales.
enum class Direction : std::int8_t { forward = -1, inverse = 1 };

// The CPU twin of cuFFT: the discrete Fourier transform of each row. `to` may be `from`.
void cpu_fft(const Complex* from, Complex* to, std::size_t rows, Direction direction);

}  // namespace gpupath::kernels
