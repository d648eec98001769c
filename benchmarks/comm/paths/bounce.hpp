#pragma once

#include <vector>

#include "benchmarks/memory/buffer.hpp"
#include "benchmarks/platform/gpu/stream.hpp"

namespace gpupath {

class ThreadPool;

// Copies between pageable and device memory through a few pinned chunks. CUDA does the same inside cudaMemcpy, on one
// thread and with a size of its own.
class Bounce {
  public:
    Bounce(std::size_t chunk, ThreadPool* copiers);

    // On return `from` has been read, and the last copies are on the stream.
    void to_device(std::byte* to, const std::byte* from, std::size_t bytes, gpu::Stream& stream);
    // The bytes are there after `finish`.
    void to_host(std::byte* to, const std::byte* from, std::size_t bytes, gpu::Stream& stream);
    void finish();

  private:
    struct Slot {
        std::byte* pinned = nullptr;
        gpu::Event copied;
        std::byte* bound_for = nullptr;
        std::size_t bytes = 0;
    };

    Slot& free_slot();
    void deliver(Slot& slot);
    void copy(std::byte* to, const std::byte* from, std::size_t bytes);

    std::size_t chunk_;
    ThreadPool* copiers_;
    std::vector<Slot> slots_;
    Buffer pinned_;
    std::size_t next_ = 0;
};

}  // namespace gpupath
