// A signal whose spectrum is known in closed form and has the same magnitude in every bin.
//
// With c(n) = exp(i pi n^2 / N), a row is x(n) = a c(n + d), and its spectrum is
// X(k) = a sqrt(N) exp(i pi / 4) c(d) conj(c(k - d)). Stored recordings depend on these definitions.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/portable.hpp"

namespace gpupath::kernels {

struct alignas(8) Complex {
    float re;
    float im;
};

GPUPATH_HOST_DEVICE constexpr Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

inline constexpr unsigned row_points = 1024;
inline constexpr std::size_t row_bytes = row_points * sizeof(Complex);

// Consecutive rows of the endless signal that `seed` names.
struct Rows {
    std::uint64_t seed;
    std::uint64_t first;
    std::size_t count;
};

struct Chirp {
    Complex amplitude;
    unsigned delay;
};

GPUPATH_HOST_DEVICE constexpr Chirp chirp_of(std::uint64_t seed, std::uint64_t row) {
    const std::uint64_t bits = mix(seed + row);
    constexpr float unit = 1.0F / (1U << 20);
    return {{1 + unit * static_cast<float>(bits & 0xFFFFF), unit * static_cast<float>((bits >> 20) & 0x1FFFFF) - 1},
            static_cast<unsigned>(bits >> 54)};
}

// Single precision leaves errors near 1e-6, in values whose magnitude is from 1 to 2.3. False for a NaN.
GPUPATH_HOST_DEVICE constexpr bool close_to(Complex found, float scale, Complex expected) {
    constexpr float tolerance = 1e-4F;
    const float re = found.re * scale - expected.re;
    const float im = found.im * scale - expected.im;
    return re * re + im * im <= tolerance * tolerance;
}

// What the checks of one stream have found so far.
struct Findings {
    // Of the spectra's 64-bit words. It shows the changed bits that lie within the transform's rounding.
    unsigned long long sum = 0;
    Mismatch wrong;  // counts rows or points; `first` is a row
};

// All only enqueue their work, and `findings` is in the memory of the processor that does it.
struct ChirpKernels {
    void (*generate)(Complex* signal, Rows, StreamHandle);
    void (*add_words)(const Complex* spectra, std::size_t rows, Findings* findings, StreamHandle);
    // Expects N times the signal, which is what an inverse transform with no scaling gives.
    void (*compare_signal)(const Complex* values, Rows, Findings* findings, StreamHandle);
};

const ChirpKernels& cpu_chirp();
const ChirpKernels& cuda_chirp();

// On the CPU, against the closed form, so that it rests on no transform.
void compare_spectra(const Complex* spectra, Rows rows, Findings& findings);

}  // namespace gpupath::kernels
