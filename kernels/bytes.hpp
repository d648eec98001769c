// Kernels on plain bytes: the test pattern, its check, and a copy.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/portable.hpp"

namespace gpupath::kernels {

// `count` messages of `bytes` each, `stride` bytes apart. The stride is a multiple of 8.
struct Slots {
    std::size_t count;
    std::size_t stride;
    std::size_t bytes;

    [[nodiscard]] GPUPATH_HOST_DEVICE std::size_t extent() const { return count * stride; }
};

// Adding k to the seed moves the pattern along by k words.
GPUPATH_HOST_DEVICE constexpr std::uint64_t pattern_word(std::uint64_t seed, std::uint64_t index) {
    return mix(seed + index);
}

// Poison is the pattern's complement, so each byte of it is wrong. This gives the bits of a slot's
// word that lie past the message and must still be poison.
GPUPATH_HOST_DEVICE constexpr std::uint64_t poison_mask(std::size_t message_bytes, std::size_t word) {
    if (message_bytes >= 8 * (word + 1)) {
        return 0;
    }
    return message_bytes <= 8 * word ? ~0ULL : ~0ULL << (8 * (message_bytes - 8 * word));
}

struct CopyEnds {
    std::byte* to;
    const std::byte* from;
};

struct ByteKernels {
    // Writes `bytes` (a multiple of 8) of the pattern, or of poison.
    void (*fill)(std::byte* data, std::size_t bytes, std::uint64_t seed, bool poison, StreamHandle);
    // Expects the pattern in the messages and poison between them. Counts 8-byte words.
    Mismatch (*compare)(const std::byte* data, Slots slots, std::uint64_t seed, StreamHandle);
    // Both pointers are aligned to 16 bytes.
    void (*copy)(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle);
    // Two such copies that advance together, the first from the host. As two kernels they would run in turn, since
    // either fills the GPU.
    void (*copy_two)(CopyEnds first, CopyEnds second, std::size_t bytes, StreamHandle);
};

const ByteKernels& cpu_bytes();
const ByteKernels& cuda_bytes();

}  // namespace gpupath::kernels
