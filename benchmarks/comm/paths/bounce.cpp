#include "benchmarks/comm/paths/bounce.hpp"

#include "benchmarks/base/thread_pool.hpp"
#include "kernels/host_io.hpp"

namespace gpupath {

Bounce::Bounce(std::size_t chunk, ThreadPool* copiers)
    : chunk_(chunk), copiers_(copiers), slots_(3), pinned_(pinned_memory.allocate(slots_.size() * chunk)) {
    for (std::size_t i = 0; i < slots_.size(); ++i) {
        slots_[i].pinned = pinned_.host + i * chunk;
    }
}

void Bounce::copy(std::byte* to, const std::byte* from, std::size_t bytes) {
    const auto part = [=](std::size_t begin, std::size_t end) {
        kernels::host_io().pass_on(to + begin, from + begin, end - begin);
    };
    if (copiers_ == nullptr) {
        part(0, bytes);
    } else {
        copiers_->split(0, bytes, 16384, part);
    }
}

void Bounce::deliver(Slot& slot) {
    slot.copied.wait();
    if (std::byte* to = std::exchange(slot.bound_for, nullptr)) {
        copy(to, slot.pinned, slot.bytes);
    }
}

Bounce::Slot& Bounce::free_slot() {
    Slot& slot = slots_[next_++ % slots_.size()];
    deliver(slot);
    return slot;
}

void Bounce::to_device(std::byte* to, const std::byte* from, std::size_t bytes, gpu::Stream& stream) {
    for (std::size_t offset = 0; offset < bytes; offset += chunk_) {
        Slot& slot = free_slot();
        slot.bytes = std::min(chunk_, bytes - offset);
        copy(slot.pinned, from + offset, slot.bytes);
        stream.copy(to + offset, slot.pinned, slot.bytes);
        slot.copied.record(stream);
    }
}

void Bounce::to_host(std::byte* to, const std::byte* from, std::size_t bytes, gpu::Stream& stream) {
    for (std::size_t offset = 0; offset < bytes; offset += chunk_) {
        Slot& slot = free_slot();
        slot.bytes = std::min(chunk_, bytes - offset);
        slot.bound_for = to + offset;
        stream.copy(slot.pinned, from + offset, slot.bytes);
        slot.copied.record(stream);
    }
}

void Bounce::finish() {
    for (std::size_t i = 0; i < slots_.size(); ++i) {
        if (Slot& slot = slots_[(next_ + i) % slots_.size()]; slot.bound_for != nullptr) {
            deliver(slot);
        }
    }
}

}  // namespace gpupath
