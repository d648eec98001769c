// The inputs of a matrix problem, and the check of its result. Nothing here needs a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "kernels/elements.hpp"

namespace gpupath::matrix {

// A has 13-bit and B 4-bit whole numbers. Their sums and products are exact in float32 in any order, so the
// check needs no tolerance, and A has too many bits for TF32 to pass it.
struct Problem {
    bool multiply;
    kernels::Element element;
    std::size_t n;
    std::uint64_t seed;

    [[nodiscard]] kernels::Sequence a() const;
    [[nodiscard]] kernels::Sequence b() const;

    // What is wrong with the n x n result `c`, or an empty string. Large products are checked by Freivalds' method.
    [[nodiscard]] std::string check(const std::uint32_t* c) const;
};

}  // namespace gpupath::matrix
