#pragma once

#include <linux/aio_abi.h>

#include <vector>

#include "benchmarks/recording/file.hpp"
#include "benchmarks/recording/stage.hpp"

namespace gpupath::recording {

// Moves the blocks of one file to or from a ring in host memory. It uses Linux's asynchronous I/O if the file is
// direct and the system has it, and otherwise has finished when a call returns.
class DiskQueue {
  public:
    explicit DiskQueue(Ring ring);
    // Waits for what is under way.
    ~DiskQueue();
    DiskQueue(const DiskQueue&) = delete;
    DiskQueue& operator=(const DiskQueue&) = delete;

    [[nodiscard]] const Ring& ring() const { return ring_; }
    // Starts again from block 0. Nothing may be under way.
    void begin(const File& file, bool writing);
    void start(std::uint64_t number);
    std::uint64_t done();
    // What was used since `begin`: direct-async, direct or buffered.
    [[nodiscard]] const char* manner() const { return manner_; }

  private:
    void complete(std::uint64_t number, std::size_t moved);

    Ring ring_;
    aio_context_t context_ = 0;
    const File* file_ = nullptr;
    bool writing_ = false;
    const char* manner_ = "unknown";
    std::vector<bool> complete_;  // by slot
    std::size_t under_way_ = 0;
    std::uint64_t done_ = 0;
};

}  // namespace gpupath::recording
