#pragma once

#include "benchmarks/gpu/runtime.hpp"

namespace gpupath::gpu {

// A CUDA stream that exists only once it is used, so that host-only code can hold one and wait on it.
class Stream {
  public:
    // For enqueuing work.
    CUstream_st* handle() {
        if (!stream_) {
            stream_ = runtime().create_stream();
        }
        busy_ = true;
        return stream_.get();
    }

    void copy(void* to, const void* from, std::size_t bytes) { runtime().copy(to, from, bytes, handle()); }

    // Makes no CUDA call if nothing was enqueued since the last wait.
    void wait() {
        if (busy_) {
            runtime().wait(stream_.get());
            busy_ = false;
        }
    }

  private:
    OwnedStream stream_;
    bool busy_ = false;
};

class Event {
  public:
    void record(Stream& stream) { runtime().record(event_.get(), stream.handle()); }
    // Later work on `stream` waits for this event.
    void precede(Stream& stream) { runtime().follow(stream.handle(), event_.get()); }
    void wait() { runtime().wait(event_.get()); }

  private:
    OwnedEvent event_ = runtime().create_event();
};

}  // namespace gpupath::gpu
