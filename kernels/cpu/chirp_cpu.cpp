#include <array>
#include <cmath>
#include <cstring>
#include <numbers>

#include "kernels/chirp.hpp"
#include "kernels/cpu/wide.hpp"

namespace gpupath::kernels {
namespace {

// Two periods, so that a delayed row is one run.
using Table = std::array<Complex, 2 * row_points>;

Table make_table(double sign) {
    Table table{};
    for (unsigned n = 0; n < table.size(); ++n) {
        const double angle = sign * std::numbers::pi * (n * n % (2 * row_points)) / row_points;
        table[n] = {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
    }
    return table;
}

const Complex* rising() {
    static const Table table = make_table(1);
    return table.data();
}

const Complex* falling() {
    static const Table table = make_table(-1);
    return table.data();
}

GPUPATH_WIDE void scale_row(Complex* __restrict__ row, float re, float im, const Complex* __restrict__ shape) {
    for (unsigned n = 0; n < row_points; ++n) {
        row[n].re = re * shape[n].re - im * shape[n].im;
        row[n].im = re * shape[n].im + im * shape[n].re;
    }
}

GPUPATH_WIDE bool row_matches(const Complex* row, float scale, float re, float im, const Complex* shape) {
    unsigned close = 0;
    for (unsigned n = 0; n < row_points; ++n) {
        close += close_to({row[n].re, row[n].im}, scale, Complex{re, im} * Complex{shape[n].re, shape[n].im}) ? 1 : 0;
    }
    return close == row_points;
}

GPUPATH_WIDE std::uint64_t sum_of(const Complex* values, std::size_t count) {
    std::uint64_t sum = 0;
    for (std::size_t i = 0; i < count; ++i) {
        std::uint64_t word = 0;
        std::memcpy(&word, values + i, sizeof word);
        sum += word;
    }
    return sum;
}

void generate(Complex* signal, Rows rows, StreamHandle /*stream*/) {
    for (std::size_t row = 0; row < rows.count; ++row) {
        const auto [a, delay] = chirp_of(rows.seed, rows.first + row);
        scale_row(signal + row * row_points, a.re, a.im, rising() + delay);
    }
}

void add_words(const Complex* spectra, std::size_t rows, Findings* findings, StreamHandle /*stream*/) {
    findings->sum += sum_of(spectra, rows * row_points);
}

void compare_signal(const Complex* values, Rows rows, Findings* findings, StreamHandle /*stream*/) {
    for (std::size_t row = 0; row < rows.count; ++row) {
        const auto [a, delay] = chirp_of(rows.seed, rows.first + row);
        if (!row_matches(values + row * row_points, 1.0F / row_points, a.re, a.im, rising() + delay)) {
            findings->wrong.add(rows.first + row);
        }
    }
}

}  // namespace

void compare_spectra(const Complex* spectra, Rows rows, Findings& findings) {
    constexpr Complex eighth_turn{std::numbers::sqrt2_v<float> / 2, std::numbers::sqrt2_v<float> / 2};
    const float scale = 1 / std::sqrt(static_cast<float>(row_points));
    for (std::size_t row = 0; row < rows.count; ++row) {
        const auto [amplitude, delay] = chirp_of(rows.seed, rows.first + row);
        const Complex a = amplitude * eighth_turn * rising()[delay];
        if (!row_matches(spectra + row * row_points, scale, a.re, a.im, falling() + row_points - delay)) {
            findings.wrong.add(rows.first + row);
        }
    }
}

const ChirpKernels& cpu_chirp() {
    static constexpr ChirpKernels kernels{generate, add_words, compare_signal};
    return kernels;
}

}  // namespace gpupath::kernels
