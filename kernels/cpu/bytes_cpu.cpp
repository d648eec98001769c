#include <cstring>

#include "kernels/bytes.hpp"

namespace gpupath::kernels {
namespace {

void fill(std::byte* data, std::size_t bytes, std::uint64_t seed, bool poison, StreamHandle /*stream*/) {
    const std::uint64_t flip = poison ? ~0ULL : 0;
    for (std::size_t i = 0; i < bytes / 8; ++i) {
        const std::uint64_t word = pattern_word(seed, i) ^ flip;
        std::memcpy(data + 8 * i, &word, 8);
    }
}

Mismatch compare(const std::byte* data, Slots slots, std::uint64_t seed, StreamHandle /*stream*/) {
    Mismatch wrong;
    const std::size_t words = slots.stride / 8;
    for (std::size_t slot = 0; slot < slots.count; ++slot) {
        for (std::size_t word = 0; word < words; ++word) {
            const std::size_t i = slot * words + word;
            std::uint64_t found = 0;
            std::memcpy(&found, data + 8 * i, 8);
            if (found != (pattern_word(seed, i) ^ poison_mask(slots.bytes, word))) {
                wrong.add(i);
            }
        }
    }
    return wrong;
}

void copy(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle /*stream*/) {
    std::memcpy(to, from, bytes);
}

void copy_two(CopyEnds first, CopyEnds second, std::size_t bytes, StreamHandle stream) {
    copy(first.to, first.from, bytes, stream);
    copy(second.to, second.from, bytes, stream);
}

}  // namespace

const ByteKernels& cpu_bytes() {
    static constexpr ByteKernels kernels{fill, compare, copy, copy_two};
    return kernels;
}

}  // namespace gpupath::kernels
