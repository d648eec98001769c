// The ways for data to get from the CPU to a kernel and back, after Kato et al.
#pragma once

#include <string_view>
#include <vector>

#include "benchmarks/memory/buffer.hpp"
#include "benchmarks/platform/gpu/stream.hpp"
#include "kernels/host_io.hpp"

namespace gpupath {

// The memory that the CPU touches and the memory that the kernel touches. If they differ, a copy joins them.
struct Route {
    const MemoryKind* cpu;
    const MemoryKind* gpu;

    [[nodiscard]] bool copies() const { return cpu != gpu; }
    [[nodiscard]] Footprint footprint(double bytes) const;
};

struct Scheme {
    const char* name;
    Route input;
    Route output;
};

const std::vector<const Scheme*>& schemes();

Axis threads_axis();
Axis stores_axis();
kernels::Stores stores_of(const Params& params);

// The buffers of one route. Copies are only enqueued, and do nothing on a route without them.
class Channel {
  public:
    Channel(Route route, std::size_t bytes);

    [[nodiscard]] const Buffer& cpu_side() const { return cpu_; }
    [[nodiscard]] const Buffer& gpu_side() const { return gpu_; }
    [[nodiscard]] std::uint32_t* words() const { return reinterpret_cast<std::uint32_t*>(cpu_.host); }
    [[nodiscard]] bool copies() const { return cpu_.kind != gpu_.kind; }

    void upload(gpu::Stream& stream, std::size_t offset, std::size_t bytes) const;
    void download(gpu::Stream& stream, std::size_t offset, std::size_t bytes) const;
    // Fills both sides with a word that is far from any true value, as an integer and as a float.
    void poison(gpu::Stream& stream) const;

  private:
    Buffer cpu_;
    Buffer gpu_;
};

}  // namespace gpupath
