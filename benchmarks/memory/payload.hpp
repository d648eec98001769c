// Checked data for benchmarks that move plain bytes.
//
// A source is one page longer than its messages, and a batch's last iteration sends from one page further
// on. So it delivers other bytes than all before it, with no pause to refill, and the check can tell.
#pragma once

#include <cstdint>
#include <string>

#include "benchmarks/memory/buffer.hpp"
#include "benchmarks/platform/gpu/stream.hpp"
#include "kernels/bytes.hpp"

namespace gpupath {

inline constexpr std::int64_t largest_message = std::int64_t{1} << 50;

// Room for `count` messages, each aligned to a cache line, or to a page if it fills one.
kernels::Slots slots_for(std::size_t count, std::size_t bytes);

class Source {
  public:
    Source(const MemoryKind& kind, kernels::Slots slots);

    void fill(std::uint64_t seed);
    [[nodiscard]] Buffer slot(std::size_t index, bool last_iteration) const;

  private:
    kernels::Slots slots_;
    Buffer buffer_;
    gpu::Stream stream_;
};

// The receiving side. Its functions take the seed of the Source that sends to it.
class Sink {
  public:
    Sink(const MemoryKind& kind, kernels::Slots slots);

    void poison(std::uint64_t seed);
    // What is wrong, or an empty string. Bytes between the messages must still be poison.
    std::string check(std::uint64_t seed);
    void corrupt() const;
    [[nodiscard]] Buffer slot(std::size_t index) const;

  private:
    kernels::Slots slots_;
    Buffer buffer_;
    gpu::Stream stream_;
};

}  // namespace gpupath
