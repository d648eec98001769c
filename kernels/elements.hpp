// The 32-bit values that the host writes into matrices.
#pragma once

#include <bit>
#include <cstdint>

namespace gpupath::kernels {

enum class Element : std::uint8_t { int32, float32 };

// Pseudo-random whole numbers of `bits` bits with a sign, one for each index.
struct Sequence {
    static constexpr std::uint32_t step = 0x9E3779B1U;
    static constexpr std::uint32_t scramble = 0x85EBCA6BU;

    std::uint32_t seed;
    int bits;
    Element element;

    [[nodiscard]] constexpr std::int32_t value(std::uint32_t index) const {
        const std::uint32_t x = index * step + seed;
        return static_cast<std::int32_t>((x ^ (x >> 15)) * scramble) >> (32 - bits);
    }

    // The value as it lies in memory.
    [[nodiscard]] constexpr std::uint32_t word(std::uint32_t index) const {
        const std::int32_t v = value(index);
        return element == Element::int32 ? static_cast<std::uint32_t>(v)
                                         : std::bit_cast<std::uint32_t>(static_cast<float>(v));
    }
};

}  // namespace gpupath::kernels
