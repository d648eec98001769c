#pragma once

#include <utility>

#include "benchmarks/platform/gpu/runtime.hpp"

namespace gpupath::gpu {

// Guards a wait for GPU work that depends on other ranks, and so would never end if one of them stopped.
class StreamTimeout {
  public:
    virtual ~StreamTimeout() = default;

    // Called periodically during a wait. If another rank has stopped, it cancels the work and throws.
    virtual void while_waiting() = 0;
    // Throws if the work timed out or failed.
    virtual void after_waiting() = 0;
};

// A CUDA stream that exists only once it is used, so that host-only code can hold one and wait on it.
class Stream {
  public:
    enum class Priority : bool { usual, urgent };

    Stream() = default;
    explicit Stream(Priority priority) : priority_(priority) {}

    // For enqueuing work.
    CUstream_st* handle() {
        if (!stream_) {
            stream_ = priority_ == Priority::urgent ? runtime().create_urgent_stream() : runtime().create_stream();
        }
        busy_ = true;
        return stream_.get();
    }

    // For enqueuing work that waits for other ranks.
    CUstream_st* handle(std::shared_ptr<StreamTimeout> timeout) {
        timeout_ = std::move(timeout);
        return handle();
    }

    void copy(void* to, const void* from, std::size_t bytes) { runtime().copy(to, from, bytes, handle()); }

    // Makes no CUDA call if nothing was enqueued since the last wait.
    void wait() {
        if (const std::shared_ptr<StreamTimeout> timeout = busy_ ? std::exchange(timeout_, {}) : nullptr) {
            for (unsigned polls = 1; !runtime().done(stream_.get()); ++polls) {
                if (polls % polls_between_checks == 0) {
                    timeout->while_waiting();
                }
            }
            timeout->after_waiting();
        } else if (busy_) {
            runtime().wait(stream_.get());
        }
        busy_ = false;
    }

  private:
    static constexpr unsigned polls_between_checks = 1024;

    Priority priority_ = Priority::usual;
    std::shared_ptr<StreamTimeout> timeout_;
    OwnedStream stream_;
    bool busy_ = false;
};

class Event {
  public:
    void record(Stream& stream) { runtime().record(event_.get(), stream.handle()); }
    // Later work on `stream` waits for this event.
    void precede(Stream& stream) { runtime().follow(stream.handle(), event_.get()); }
    void wait() { runtime().wait(event_.get()); }
    bool done() { return runtime().done(event_.get()); }

  private:
    OwnedEvent event_ = runtime().create_event();
};

}  // namespace gpupath::gpu
