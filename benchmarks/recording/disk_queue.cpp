#include "benchmarks/recording/disk_queue.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>

namespace gpupath::recording {

DiskQueue::DiskQueue(Ring ring) : ring_(std::move(ring)), complete_(ring_.depth()) {}

DiskQueue::~DiskQueue() {
    if (context_ != 0) {
        syscall(SYS_io_destroy, context_);
    }
}

void DiskQueue::begin(const File& file, bool writing) {
    file_ = &file;
    writing_ = writing;
    done_ = 0;
    if (file.direct() && context_ == 0) {
        syscall(SYS_io_setup, ring_.depth(), &context_);  // which stays 0 where the system refuses
    }
    manner_ = file.direct() ? "direct" : "buffered";
}

void DiskQueue::start(std::uint64_t number) {
    iocb request{};
    request.aio_data = number;
    request.aio_lio_opcode = writing_ ? IOCB_CMD_PWRITE : IOCB_CMD_PREAD;
    request.aio_fildes = file_->descriptor();
    request.aio_buf = reinterpret_cast<std::uintptr_t>(ring_.slot(number).host);
    request.aio_nbytes = ring_.block;
    request.aio_offset = static_cast<std::int64_t>(number * ring_.block);
    iocb* requests = &request;
    if (file_->direct() && context_ != 0 && syscall(SYS_io_submit, context_, 1L, &requests) == 1) {
        ++under_way_;
        manner_ = "direct-async";
    } else {
        complete(number, 0);
    }
}

// Moves whatever is left of the block, which also finds out why a transfer fell short.
void DiskQueue::complete(std::uint64_t number, std::size_t moved) {
    const std::span rest(ring_.slot(number).host + moved, ring_.block - moved);
    if (writing_) {
        file_->write(rest, number * ring_.block + moved);
    } else {
        file_->read(rest, number * ring_.block + moved);
    }
    complete_[number % ring_.depth()] = true;
}

std::uint64_t DiskQueue::done() {
    if (under_way_ > 0) {
        std::array<io_event, 16> events{};
        timespec at_once{};
        const long count = syscall(SYS_io_getevents, context_, 0L, events.size(), events.data(), &at_once);
        if (count < 0 && errno != EINTR) {
            file_->fail("wait for", errno);
        }
        for (long i = 0; i < count; ++i, --under_way_) {
            if (events[i].res < 0) {
                file_->fail(writing_ ? "write" : "read", static_cast<int>(-events[i].res));
            }
            complete(events[i].data, events[i].res);
        }
    }
    for (; complete_[done_ % ring_.depth()]; ++done_) {
        complete_[done_ % ring_.depth()] = false;
    }
    return done_;
}

}  // namespace gpupath::recording
