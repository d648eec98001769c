#pragma once

#include <cstdint>

#include "benchmarks/memory/buffer.hpp"

namespace gpupath::recording {

// The blocks that are under way. A stream has no other memory that holds data.
struct Ring {
    Buffer memory;
    std::size_t block;

    [[nodiscard]] std::size_t depth() const { return memory.bytes / block; }
    [[nodiscard]] std::size_t offset(std::uint64_t number) const { return number % depth() * block; }
    [[nodiscard]] Buffer slot(std::uint64_t number) const { return memory.slice(offset(number), block); }
};

// Fills or empties the slots of a ring, for blocks 0, 1, 2 ... The caller never has more under way than the ring holds.
class Stage {
  public:
    virtual ~Stage() = default;

    virtual void start(std::uint64_t number) = 0;
    // How many blocks from the first it has finished with. It does not wait.
    virtual std::uint64_t done() = 0;
    // Once all are done. It is part of the time.
    virtual void finish() {}
};

}  // namespace gpupath::recording
