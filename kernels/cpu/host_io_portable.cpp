#include <atomic>
#include <cstring>
#include <numeric>

#include "kernels/host_io.hpp"

namespace gpupath::kernels {
namespace {

void fence() {
#ifdef __aarch64__
    // The language's fences order only the cores' view, not a PCIe device's.
    asm volatile("dsb sy" ::: "memory");
#else
    std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

void write(std::uint32_t* data, std::size_t begin, std::size_t end, Sequence sequence, Stores /*stores*/) {
    for (std::size_t i = begin; i < end; ++i) {
        data[i] = sequence.word(static_cast<std::uint32_t>(i));
    }
    fence();
}

std::uint32_t sum(const std::uint32_t* data, std::size_t begin, std::size_t end) {
    fence();
    return std::accumulate(data + begin, data + end, std::uint32_t{0});
}

void copy(std::byte* to, const std::byte* from, std::size_t bytes, Stores /*stores*/) {
    fence();
    std::memcpy(to, from, bytes);
    fence();
}

void pass_on(std::byte* to, const std::byte* from, std::size_t bytes) { copy(to, from, bytes, Stores::ordinary); }

}  // namespace

const HostIo& portable_host_io() {
    static constexpr HostIo io{"portable", write, sum, copy, pass_on};
    return io;
}

#ifndef __x86_64__
const HostIo& host_io() { return portable_host_io(); }
#endif

}  // namespace gpupath::kernels
