// The AVX2 form of host_io.hpp, chosen at run time. All x86 intrinsics are here.
#include <immintrin.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "kernels/host_io.hpp"

// NOLINTBEGIN(portability-simd-intrinsics)
namespace gpupath::kernels {
namespace {

constexpr std::size_t lanes = 8;

bool on_boundary(const std::uint32_t* address) { return reinterpret_cast<std::uintptr_t>(address) % 32 == 0; }

[[gnu::target("avx2")]] void store(void* to, __m256i value, Stores stores) {
    if (stores == Stores::streaming) {
        _mm256_stream_si256(static_cast<__m256i*>(to), value);
    } else {
        _mm256_store_si256(static_cast<__m256i*>(to), value);
    }
}

// Fetches a whole line of write-combined memory at once, and is an ordinary load on any other.
[[gnu::target("avx2")]] __m256i load(const void* from) {
    return _mm256_stream_load_si256(static_cast<const __m256i*>(from));
}

[[gnu::target("avx2")]] __m256i broadcast(std::uint32_t value) { return _mm256_set1_epi32(static_cast<int>(value)); }

[[gnu::target("avx2")]] void write(std::uint32_t* data, std::size_t begin, std::size_t end, Sequence sequence,
                                   Stores stores) {
    std::size_t i = begin;
    for (; i < end && !on_boundary(data + i); ++i) {
        data[i] = sequence.word(static_cast<std::uint32_t>(i));
    }
    const __m256i shift = broadcast(32 - sequence.bits);
    __m256i x =
        _mm256_add_epi32(broadcast(static_cast<std::uint32_t>(i) * Sequence::step + sequence.seed),
                         _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), broadcast(Sequence::step)));
    for (; i + lanes <= end; i += lanes) {
        const __m256i mixed = _mm256_xor_si256(x, _mm256_srli_epi32(x, 15));
        __m256i value = _mm256_srav_epi32(_mm256_mullo_epi32(mixed, broadcast(Sequence::scramble)), shift);
        if (sequence.element == Element::float32) {
            value = _mm256_castps_si256(_mm256_cvtepi32_ps(value));
        }
        store(data + i, value, stores);
        x = _mm256_add_epi32(x, broadcast(static_cast<std::uint32_t>(lanes) * Sequence::step));
    }
    for (; i < end; ++i) {
        data[i] = sequence.word(static_cast<std::uint32_t>(i));
    }
    _mm_sfence();
}

[[gnu::target("avx2")]] std::uint32_t sum(const std::uint32_t* data, std::size_t begin, std::size_t end) {
    _mm_mfence();
    std::uint32_t total = 0;
    std::size_t i = begin;
    for (; i < end && !on_boundary(data + i); ++i) {
        total += data[i];
    }
    __m256i sums = _mm256_setzero_si256();
    for (; i + lanes <= end; i += lanes) {
        sums = _mm256_add_epi32(sums, load(data + i));
    }
    std::array<std::uint32_t, lanes> parts{};
    std::memcpy(parts.data(), &sums, sizeof sums);
    total = std::accumulate(parts.begin(), parts.end(), total);
    return std::accumulate(data + i, data + end, total);
}

[[gnu::target("avx2")]] void copy(std::byte* to, const std::byte* from, std::size_t bytes, Stores stores) {
    _mm_mfence();
    std::size_t i = 0;
    for (; i + 64 <= bytes; i += 64) {
        const __m256i low = load(from + i);
        const __m256i high = load(from + i + 32);
        store(to + i, low, stores);
        store(to + i + 32, high, stores);
    }
    std::memcpy(to + i, from + i, bytes - i);
    _mm_sfence();
}

// The processor prefetches only within a page, so reading several at once keeps more loads in flight.
[[gnu::target("avx2")]] void pass_on(std::byte* to, const std::byte* from, std::size_t bytes) {
    constexpr std::size_t page = 4096;
    constexpr std::size_t group = 4 * page;
    constexpr std::size_t stretch = 128;
    std::size_t done = std::min(bytes, -reinterpret_cast<std::uintptr_t>(to) % stretch);
    std::memcpy(to, from, done);
    for (; done + group <= bytes; done += group) {
        for (std::size_t column = done; column < done + page; column += stretch) {
            for (std::size_t begin = column; begin < column + group; begin += page) {
                for (std::size_t i = begin; i < begin + stretch; i += sizeof(__m256i)) {
                    store(to + i, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + i)), Stores::streaming);
                }
            }
        }
    }
    std::memcpy(to + done, from + done, bytes - done);
    _mm_sfence();
}

}  // namespace

const HostIo& host_io() {
    static constexpr HostIo avx2{"avx2", write, sum, copy, pass_on};
    return __builtin_cpu_supports("avx2") ? avx2 : portable_host_io();
}

}  // namespace gpupath::kernels
// NOLINTEND(portability-simd-intrinsics)
