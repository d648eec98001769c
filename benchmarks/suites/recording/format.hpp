// The index of a channel: a header, then the checksum of each durable block. See docs/recording.md.
// Users keep recordings, so whatever changes here needs a new version, and the old one must still be read.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

namespace gpupath::recording {

inline constexpr std::size_t header_bytes = 80;
inline constexpr std::size_t checksum_bytes = 8;
inline constexpr std::uint64_t largest_block = 64 << 20;
inline constexpr std::uint64_t largest_channel = std::uint64_t{1} << 50;
inline constexpr std::uint64_t most_channels = 64;

struct Header {
    std::uint64_t block = 0;   // bytes
    std::uint64_t blocks = 0;  // that the recorder set out to write
    std::uint64_t channel = 0;
    std::uint64_t channels = 0;
    std::uint64_t seed = 0;     // the same throughout a volume
    std::uint64_t started = 0;  // Unix time

    bool operator==(const Header&) const = default;
    [[nodiscard]] Header of_channel(std::uint64_t number) const {
        return {block, blocks, number, channels, seed, started};
    }
    [[nodiscard]] std::uint64_t signal_seed() const;
};

using HeaderBytes = std::array<std::byte, header_bytes>;

HeaderBytes encode(const Header& header);
// Throws an error that names `file`.
Header decode(const HeaderBytes& bytes, const std::string& file);

std::uint64_t checksum(std::span<const std::byte> data);

}  // namespace gpupath::recording
