#include <doctest/doctest.h>

#include <cmath>
#include <vector>

#include "benchmarks/suites/matrix/invertible.hpp"

using gpupath::matrix::Invertible;

namespace {

// By Newton's iteration X (2 - A X), which shares nothing with LU.
std::vector<double> inverse_of(const Invertible& m) {
    const std::size_t n = m.n;
    const auto product = [n](const std::vector<double>& left, const std::vector<double>& right) {
        std::vector<double> result(n * n);
        for (std::size_t i = 0; i < n * n; ++i) {
            for (std::size_t k = 0; k < n; ++k) {
                result[i] += left[k * n + i % n] * right[i / n * n + k];
            }
        }
        return result;
    };
    std::vector<double> a(n * n);
    std::vector<double> x(n * n);
    m.write(reinterpret_cast<std::byte*>(a.data()));
    for (std::size_t i = 0; i < n * n; ++i) {
        x[i] = a[i % n * n + i / n] / 16;
    }
    for (int step = 0; step < 10; ++step) {
        const std::vector<double> xax = product(x, product(a, x));
        for (std::size_t i = 0; i < n * n; ++i) {
            x[i] = 2 * x[i] - xax[i];
        }
    }
    return x;
}

template <class Real>
bool passes(const Invertible& m, const std::vector<Real>& x) {
    return m.check_residual(m.residual(reinterpret_cast<const std::byte*>(x.data()))).empty();
}

}  // namespace

TEST_CASE("a true inverse passes, and one with any element slightly wrong does not") {
    for (const std::size_t n : {1, 2, 3, 8, 21}) {
        const Invertible doubles{n, true, 7 * n};
        const Invertible floats{n, false, 7 * n};
        const std::vector<double> x = inverse_of(doubles);
        const std::vector<float> rounded(x.begin(), x.end());
        REQUIRE(passes(doubles, x));
        REQUIRE(passes(floats, rounded));
        CHECK_FALSE(passes(doubles, std::vector<double>(rounded.begin(), rounded.end())));
        CHECK_FALSE(passes(Invertible{n, true, 1}, x));
        for (std::size_t i = 0; i < n * n; ++i) {
            std::vector<double> wrong = x;
            wrong[i] += 1e-12;
            REQUIRE_FALSE(passes(doubles, wrong));
            wrong[i] = NAN;
            REQUIRE_FALSE(passes(doubles, wrong));
            std::vector<float> wrong_floats = rounded;
            wrong_floats[i] += 1e-4F;
            REQUIRE_FALSE(passes(floats, wrong_floats));
        }
    }
}
