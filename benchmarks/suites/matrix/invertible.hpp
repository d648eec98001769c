// A matrix to invert, and the check of its inverse. Nothing here needs a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace gpupath::matrix {

// Dense and random, with one large element in each row and column. Those lie off the diagonal, so rows must be
// swapped, and they keep the condition number near 2, so the check can be tight. Stored by columns.
struct Invertible {
    std::size_t n;
    bool doubles;
    std::uint64_t seed;

    [[nodiscard]] std::size_t bytes() const { return n * n * (doubles ? sizeof(double) : sizeof(float)); }
    void write(std::byte* a) const;
    void write_identity(std::byte* to) const;

    // The largest element of A X r - r for a random r, in units of the type's epsilon. Infinite for a NaN.
    [[nodiscard]] double residual(const std::byte* x) const;
    // What is wrong with an inverse that leaves this residual, or an empty string.
    [[nodiscard]] std::string check_residual(double residual) const;
};

}  // namespace gpupath::matrix
