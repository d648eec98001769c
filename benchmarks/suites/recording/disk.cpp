#include "benchmarks/suites/recording/disk.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace gpupath::recording {
namespace {

struct Ends {
    const Ring& ring;
    const File& file;
    bool writing;

    // Moves a block from byte `from` on, and waits for that.
    void move(std::uint64_t number, std::size_t from) const {
        const std::span rest(ring.slot(number).host + from, ring.block - from);
        if (writing) {
            file.write(rest, number * ring.block + from);
        } else {
            file.read(rest, number * ring.block + from);
        }
    }
};

class ByKernel final : public Stage {
  public:
    ByKernel(Ends ends, aio_context_t context, const char*& io_mode)
        : ends_(ends), context_(context), io_mode_(io_mode), complete_(ends.ring.depth()) {}

    void start(std::uint64_t number) override {
        iocb request{};
        request.aio_data = number;
        request.aio_lio_opcode = ends_.writing ? IOCB_CMD_PWRITE : IOCB_CMD_PREAD;
        request.aio_fildes = ends_.file.descriptor();
        request.aio_buf = reinterpret_cast<std::uintptr_t>(ends_.ring.slot(number).host);
        request.aio_nbytes = ends_.ring.block;
        request.aio_offset = static_cast<std::int64_t>(number * ends_.ring.block);
        iocb* requests = &request;
        if (syscall(SYS_io_submit, context_, 1L, &requests) == 1) {
            ++under_way_;
            io_mode_ = "direct-async";
        } else {
            complete(number, 0);
        }
    }

    std::uint64_t done() override {
        if (under_way_ > 0) {
            collect();
        }
        for (; complete_[done_ % complete_.size()]; ++done_) {
            complete_[done_ % complete_.size()] = false;
        }
        return done_;
    }

  private:
    void collect() {
        std::array<io_event, 16> events{};
        timespec at_once{};
        const long count = syscall(SYS_io_getevents, context_, 0L, events.size(), events.data(), &at_once);
        if (count < 0 && errno != EINTR) {
            ends_.file.fail("wait for", errno);
        }
        for (long i = 0; i < count; ++i, --under_way_) {
            if (events[i].res < 0) {
                ends_.file.fail(ends_.writing ? "write" : "read", static_cast<int>(-events[i].res));
            }
            complete(events[i].data, events[i].res);
        }
    }

    // Transfers the rest of the block synchronously, which also reports why a transfer fell short.
    void complete(std::uint64_t number, std::size_t moved) {
        ends_.move(number, moved);
        complete_[number % complete_.size()] = true;
    }

    Ends ends_;
    aio_context_t context_;
    const char*& io_mode_;
    std::vector<bool> complete_;  // by slot
    std::size_t under_way_ = 0;
    std::uint64_t done_ = 0;
};

class ByThread final : public Stage {
  public:
    explicit ByThread(Ends ends) : ends_(ends), thread_([this](const std::stop_token& stop) { work(stop); }) {}

    void start(std::uint64_t number) override {
        {
            const std::scoped_lock lock(mutex_);
            started_ = number + 1;
        }
        wake_.notify_one();
    }

    std::uint64_t done() override {
        const std::scoped_lock lock(mutex_);
        if (error_) {
            std::rethrow_exception(error_);
        }
        return done_;
    }

  private:
    void work(const std::stop_token& stop) try {
        std::unique_lock lock(mutex_);
        while (wake_.wait(lock, stop, [&] { return done_ < started_; }) && !stop.stop_requested()) {
            lock.unlock();
            ends_.move(done_, 0);
            lock.lock();
            ++done_;
        }
    } catch (...) {
        const std::scoped_lock lock(mutex_);
        error_ = std::current_exception();
    }

    Ends ends_;
    std::mutex mutex_;
    std::condition_variable_any wake_;
    std::uint64_t started_ = 0;
    std::uint64_t done_ = 0;
    std::exception_ptr error_;
    std::jthread thread_;
};

}  // namespace

Disk::~Disk() {
    if (context_ != 0) {
        syscall(SYS_io_destroy, context_);
    }
}

std::unique_ptr<Stage> Disk::transfers(const File& file, bool writing) {
    const Ends ends{ring_, file, writing};
    const char*& io_mode = writing ? write_mode_ : read_mode_;
    io_mode = file.direct() ? "direct" : "buffered";
    if (file.direct() && (context_ != 0 || syscall(SYS_io_setup, ring_.depth(), &context_) == 0)) {
        return std::make_unique<ByKernel>(ends, context_, io_mode);
    }
    return std::make_unique<ByThread>(ends);
}

}  // namespace gpupath::recording
