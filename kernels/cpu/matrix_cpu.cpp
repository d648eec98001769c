#include <algorithm>
#include <cstddef>

#include "kernels/matrix.hpp"

namespace gpupath::kernels {
namespace {

void add(const MatrixOperands& m, StreamHandle /*stream*/) {
    with_elements(m, [&](const auto* a, const auto* b, auto* c) {
        for (std::size_t i = 0; i < static_cast<std::size_t>(m.rows) * m.n; ++i) {
            c[i] = a[i] + b[i];
        }
    });
}

void multiply(const MatrixOperands& m, StreamHandle /*stream*/) {
    const auto n = static_cast<std::size_t>(m.n);
    with_elements(m, [&](const auto* a, const auto* b, auto* c) {
        std::fill_n(c, m.rows * n, 0);
        for (int row = 0; row < m.rows; ++row) {
            for (std::size_t k = 0; k < n; ++k) {
                for (std::size_t column = 0; column < n; ++column) {
                    c[row * n + column] += a[row * n + k] * b[k * n + column];
                }
            }
        }
    });
}

}  // namespace

const MatrixKernels& cpu_matrix() {
    static constexpr MatrixKernels kernels{add, multiply, multiply};
    return kernels;
}

}  // namespace gpupath::kernels
