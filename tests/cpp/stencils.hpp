#pragma once

#include "kernels/stencil.hpp"
#include "tests/cpp/random.hpp"

inline gpupath::kernels::Stencil random_stencil(Random& random) {
    return {.dimensions = random.between(2, 3),
            .box = random.between(0, 1) == 1,
            .width = random.between(1, gpupath::kernels::widest_stencil),
            .fields = random.between(1, 3),
            .cell_bytes = 4 * random.between(1, 2),
            .periodic = random.between(0, 1) == 1};
}
