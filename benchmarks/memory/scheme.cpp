#include "benchmarks/memory/scheme.hpp"

#include <algorithm>

namespace gpupath {
namespace {

constexpr Route through_pageable{&pageable_memory, &device_memory};
constexpr Route through_pinned{&pinned_memory, &device_memory};
constexpr Route in_pinned{&pinned_memory, &pinned_memory};
constexpr Route in_mapped{&mapped_memory, &mapped_memory};

constexpr Scheme hd{"hd", through_pageable, through_pageable};
constexpr Scheme hd_pinned{"hd-pinned", through_pinned, through_pinned};
constexpr Scheme hpin{"hpin", in_pinned, in_pinned};
constexpr Scheme dmap{"dmap", in_mapped, in_mapped};
constexpr Scheme dmaph{"dmaph", in_mapped, through_pinned};

}  // namespace

const std::vector<const Scheme*>& schemes() {
    static const std::vector<const Scheme*> all{&hd, &hd_pinned, &hpin, &dmap, &dmaph};
    return all;
}

Axis threads_axis() {
    return {.name = "threads",
            .help = "CPU threads that write and read",
            .defaults = "1",
            .min = 1,
            .max = 256,
            .usual = "1"};
}

Axis stores_axis() {
    return {.name = "stores",
            .help = "Whether the CPU's stores bypass its cache",
            .defaults = "streaming",
            .choices = {"streaming", "ordinary"},
            .usual = "streaming"};
}

kernels::Stores stores_of(const Params& params) {
    return params.word("stores") == "streaming" ? kernels::Stores::streaming : kernels::Stores::ordinary;
}

Footprint Route::footprint(double bytes) const {
    Footprint total = gpu->footprint(bytes);
    return copies() ? total += cpu->footprint(bytes) : total;
}

Channel::Channel(Route route, std::size_t bytes)
    : cpu_(route.cpu->allocate(bytes)), gpu_(route.copies() ? route.gpu->allocate(bytes) : cpu_) {}

void Channel::upload(gpu::Stream& stream, std::size_t offset, std::size_t bytes) const {
    if (copies()) {
        stream.copy(gpu_.device + offset, cpu_.host + offset, bytes);
    }
}

void Channel::download(gpu::Stream& stream, std::size_t offset, std::size_t bytes) const {
    if (copies()) {
        stream.copy(cpu_.host + offset, gpu_.device + offset, bytes);
    }
}

void Channel::poison(gpu::Stream& stream) const {
    constexpr std::byte poison{0x7F};
    gpu::runtime().set(gpu_.device, poison, gpu_.bytes, stream.handle());
    if (copies()) {
        std::fill_n(cpu_.host, cpu_.bytes, poison);
    }
    stream.wait();
}

}  // namespace gpupath
