// One rank's mesh and tool.
#pragma once

#include <string>

#include "benchmarks/memory/buffer.hpp"
#include "benchmarks/platform/gpu/stream.hpp"
#include "kernels/mesh.hpp"

namespace gpupath::fanout {

// What two scenes must have in common.
struct Fingerprint {
    kernels::Pose pose;
    std::uint64_t digest;
};

// How a replica differs from its master, or from the frames that it should have had. Otherwise empty.
std::string difference(const Fingerprint& replica, const Fingerprint& master, std::uint64_t frames);

constexpr std::size_t update_bytes(std::size_t changed) {
    return sizeof(kernels::Tool) + changed * sizeof(kernels::Vertex);
}

class Scene {
  public:
    // In pageable memory the CPU works on it, and in device memory the GPU.
    Scene(const MemoryKind& memory, std::size_t vertices);

    void reset(std::uint64_t seed, gpu::Stream& stream);
    // The next frame, which changes as many vertices as `update` has room for.
    void deform(const Buffer& update, gpu::Stream& stream);
    void apply(const Buffer& update, gpu::Stream& stream);

    [[nodiscard]] Fingerprint fingerprint(gpu::Stream& stream) const;
    void corrupt() const;

  private:
    [[nodiscard]] kernels::StreamHandle handle(gpu::Stream& stream) const;
    [[nodiscard]] kernels::Update view(const Buffer& update) const;

    Buffer pose_;
    Buffer vertices_;
    kernels::Mesh mesh_;
    const kernels::MeshKernels* kernels_;
    std::uint64_t seed_ = 0;
    std::uint32_t frame_ = 0;
};

}  // namespace gpupath::fanout
