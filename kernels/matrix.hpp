// Matrix kernels, on row-major matrices of 32-bit elements.
#pragma once

#include <cstdint>

#include "kernels/elements.hpp"
#include "kernels/portable.hpp"

namespace gpupath::kernels {

// `a` and `c` have `rows` rows of `n` elements. `b` has as many for a sum, and `n` rows for a product.
struct MatrixOperands {
    const void* a;
    const void* b;
    void* c;
    int rows;
    int n;
    Element element;
};

using MatrixKernel = void (*)(const MatrixOperands&, StreamHandle);

struct MatrixKernels {
    MatrixKernel add;
    MatrixKernel multiply_naive;  // one thread per element of C, as in Kato et al.
    MatrixKernel multiply_tiled;
};

const MatrixKernels& cpu_matrix();
const MatrixKernels& cuda_matrix();

// Calls `work(a, b, c)` with pointers to the operands' element type.
template <class Work>
void with_elements(const MatrixOperands& m, Work work) {
    if (m.element == Element::int32) {
        work(static_cast<const std::int32_t*>(m.a), static_cast<const std::int32_t*>(m.b),
             static_cast<std::int32_t*>(m.c));
    } else {
        work(static_cast<const float*>(m.a), static_cast<const float*>(m.b), static_cast<float*>(m.c));
    }
}

}  // namespace gpupath::kernels
