#pragma once

#include <linux/aio_abi.h>

#include "benchmarks/suites/recording/file.hpp"
#include "benchmarks/suites/recording/stage.hpp"

namespace gpupath::recording {

// Moves blocks between files and a ring in host memory, without holding up the caller: by Linux's asynchronous I/O if
// the file is direct and the system has it, and otherwise on a thread.
class Disk {
  public:
    explicit Disk(Ring ring) : ring_(std::move(ring)) {}
    // Waits for what is under way.
    ~Disk();
    Disk(const Disk&) = delete;
    Disk& operator=(const Disk&) = delete;

    [[nodiscard]] const Ring& ring() const { return ring_; }
    // For one file at a time, and none after one that was left unfinished.
    std::unique_ptr<Stage> transfers(const File& file, bool writing);
    // What the latest writes or reads used: direct-async, direct or buffered.
    [[nodiscard]] const char* io_mode(bool writing) const { return writing ? write_mode_ : read_mode_; }

  private:
    Ring ring_;
    aio_context_t context_ = 0;  // kept, since closing one takes tens of milliseconds
    const char* write_mode_ = "unknown";
    const char* read_mode_ = "unknown";
};

}  // namespace gpupath::recording
