#include "benchmarks/suites/recording/format.hpp"

#include <fmt/format.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>

#include "benchmarks/base/errors.hpp"
#include "kernels/chirp.hpp"

namespace gpupath::recording {
namespace {

static_assert(std::endian::native == std::endian::little, "the store is little-endian");

using Magic = std::array<char, 8>;

constexpr Magic magic{'G', 'P', 'U', 'P', 'A', 'T', 'H', 'R'};
constexpr std::uint64_t version = 1;
constexpr std::uint64_t chirp_spectra = 1;

// Every version keeps `magic`, `version` and `checksum` in these places.
struct Stored {
    Magic magic;
    std::uint64_t version;
    std::uint64_t content;
    Header header;
    std::uint64_t checksum;
};

std::uint64_t checksum_of_header(const HeaderBytes& bytes) {
    return checksum(std::span(bytes).first(header_bytes - checksum_bytes));
}

bool possible(const Header& h) {
    return h.block > 0 && h.block % kernels::row_bytes == 0 && h.block <= largest_block && h.blocks > 0 &&
           h.blocks <= largest_channel / h.block && h.channel < h.channels && h.channels <= most_channels;
}

}  // namespace

std::uint64_t Header::signal_seed() const { return kernels::mix(seed + channel); }

std::uint64_t checksum(std::span<const std::byte> data) { return XXH3_64bits(data.data(), data.size()); }

HeaderBytes encode(const Header& header) {
    Stored stored{magic, version, chirp_spectra, header, 0};
    stored.checksum = checksum_of_header(std::bit_cast<HeaderBytes>(stored));
    return std::bit_cast<HeaderBytes>(stored);
}

Header decode(const HeaderBytes& bytes, const std::string& file) {
    const auto stored = std::bit_cast<Stored>(bytes);
    if (stored.magic != magic) {
        throw std::runtime_error(file + " is not the index of a recording, or its header is damaged");
    }
    if (stored.checksum != checksum_of_header(bytes)) {
        throw std::runtime_error(fmt::format("the header of {} is damaged: its checksum differs", file));
    }
    if (stored.version != version || stored.content != chirp_spectra) {
        throw Failure(
            FailureCode::error,
            fmt::format(
                "{} has format version {} and content {}, and this gpupath reads only version {} and content {}", file,
                stored.version, stored.content, version, chirp_spectra),
            "use a newer one");
    }
    if (!possible(stored.header)) {
        throw std::runtime_error(fmt::format("the header of {} holds sizes that no recording has", file));
    }
    return stored.header;
}

}  // namespace gpupath::recording
