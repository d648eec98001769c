#include "benchmarks/memory/payload.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "benchmarks/base/units.hpp"

namespace gpupath {
namespace {

constexpr std::size_t page = 4096;

std::uint64_t last_iteration_seed(std::uint64_t seed) { return seed + page / 8; }

// The GPU fills and checks all the memory that it can reach, because it is the quicker.
const kernels::ByteKernels& kernels_for(const Buffer& buffer) {
    return buffer.device != nullptr ? kernels::cuda_bytes() : kernels::cpu_bytes();
}

kernels::StreamHandle handle_for(const Buffer& buffer, gpu::Stream& stream) {
    return buffer.device != nullptr ? stream.handle() : nullptr;
}

}  // namespace

kernels::Slots slots_for(std::size_t count, std::size_t bytes) {
    return {count, round_up<std::size_t>(std::max<std::size_t>(bytes, 1), bytes < page ? 64 : page), bytes};
}

Source::Source(const MemoryKind& kind, kernels::Slots slots)
    : slots_(slots), buffer_(kind.allocate(slots.extent() + page)) {}

void Source::fill(std::uint64_t seed) {
    kernels_for(buffer_).fill(buffer_.data(), buffer_.bytes, seed, false, handle_for(buffer_, stream_));
    stream_.wait();
}

Buffer Source::slot(std::size_t index, bool last_iteration) const {
    return buffer_.slice(index * slots_.stride + (last_iteration ? page : 0), slots_.bytes);
}

Sink::Sink(const MemoryKind& kind, kernels::Slots slots) : slots_(slots), buffer_(kind.allocate(slots.extent())) {}

void Sink::poison(std::uint64_t seed) {
    kernels_for(buffer_).fill(buffer_.data(), buffer_.bytes, last_iteration_seed(seed), true,
                              handle_for(buffer_, stream_));
    stream_.wait();
}

std::string Sink::check(std::uint64_t seed) {
    const kernels::Mismatch wrong =
        kernels_for(buffer_).compare(buffer_.data(), slots_, last_iteration_seed(seed), handle_for(buffer_, stream_));
    if (wrong.count == 0) {
        return {};
    }
    return fmt::format("{} 8-byte words differ from what was sent, the first at byte {} of message {}", wrong.count,
                       8 * wrong.first % slots_.stride, 8 * wrong.first / slots_.stride);
}

void Sink::corrupt() const {
    buffer_.corrupt((slots_.count - 1) * slots_.stride + std::max<std::size_t>(slots_.bytes, 1) - 1);
}

Buffer Sink::slot(std::size_t index) const { return buffer_.slice(index * slots_.stride, slots_.bytes); }

}  // namespace gpupath
