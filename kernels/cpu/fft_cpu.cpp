// Stockham's algorithm in five passes of radix 4, with the real and imaginary parts apart so that it vectorises.
#include <array>
#include <cmath>
#include <numbers>

#include "kernels/cpu/wide.hpp"
#include "kernels/fft.hpp"

namespace gpupath::kernels {
namespace {

constexpr std::size_t quarter = row_points / 4;

template <std::size_t count>
struct alignas(64) Parts {
    std::array<float, count> re;
    std::array<float, count> im;
};

using Row = Parts<row_points>;
// Entry [r - 1][j] is exp(-2 pi i r j / N).
using Twiddles = std::array<Parts<quarter>, 3>;

Twiddles make_twiddles() {
    Twiddles twiddles{};
    for (std::size_t r = 1; r <= twiddles.size(); ++r) {
        for (std::size_t j = 0; j < quarter; ++j) {
            const double angle = -2 * std::numbers::pi * static_cast<double>(r * j) / row_points;
            twiddles[r - 1].re[j] = static_cast<float>(std::cos(angle));
            twiddles[r - 1].im[j] = static_cast<float>(std::sin(angle));
        }
    }
    return twiddles;
}

template <std::size_t stride>
void pass(const Row& __restrict__ x, Row& __restrict__ y, const Twiddles& __restrict__ w) {
    for (std::size_t group = 0; group < quarter; group += stride) {
        for (std::size_t q = 0; q < stride; ++q) {
            const auto in = [&](std::size_t r) {
                return Complex{x.re[group + q + r * quarter], x.im[group + q + r * quarter]};
            };
            const auto out = [&](std::size_t r, Complex value) {
                value = r == 0 ? value : value * Complex{w[r - 1].re[group], w[r - 1].im[group]};
                y.re[4 * group + q + r * stride] = value.re;
                y.im[4 * group + q + r * stride] = value.im;
            };
            const Complex even_sum{in(0).re + in(2).re, in(0).im + in(2).im};
            const Complex even_gap{in(0).re - in(2).re, in(0).im - in(2).im};
            const Complex odd_sum{in(1).re + in(3).re, in(1).im + in(3).im};
            const Complex odd_gap{in(1).re - in(3).re, in(1).im - in(3).im};
            out(0, {even_sum.re + odd_sum.re, even_sum.im + odd_sum.im});
            out(1, {even_gap.re + odd_gap.im, even_gap.im - odd_gap.re});
            out(2, {even_sum.re - odd_sum.re, even_sum.im - odd_sum.im});
            out(3, {even_gap.re - odd_gap.im, even_gap.im + odd_gap.re});
        }
    }
}

// With a sign of -1 both ends are conjugated, which makes it the inverse.
GPUPATH_WIDE void transform_row(const Complex* from, Complex* to, float sign, const Twiddles& w) {
    static_assert(row_points == 4 * 4 * 4 * 4 * 4);
    Row a;
    Row b;
    for (std::size_t n = 0; n < row_points; ++n) {
        a.re[n] = from[n].re;
        a.im[n] = sign * from[n].im;
    }
    pass<1>(a, b, w);
    pass<4>(b, a, w);
    pass<16>(a, b, w);
    pass<64>(b, a, w);
    pass<256>(a, b, w);
    for (std::size_t k = 0; k < row_points; ++k) {
        to[k].re = b.re[k];
        to[k].im = sign * b.im[k];
    }
}

}  // namespace

void cpu_fft(const Complex* from, Complex* to, std::size_t rows, Direction direction) {
    static const Twiddles twiddles = make_twiddles();
    for (std::size_t row = 0; row < rows; ++row) {
        transform_row(from + row * row_points, to + row * row_points, direction == Direction::forward ? 1 : -1,
                      twiddles);
    }
}

}  // namespace gpupath::kernels
