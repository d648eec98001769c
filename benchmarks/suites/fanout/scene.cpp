#include "benchmarks/suites/fanout/scene.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cmath>

#include "benchmarks/base/wording.hpp"

namespace gpupath::fanout {
namespace {

// Far above a float's rounding, so that every frame changes every vertex that it touches.
constexpr float depth = 1.0F / 256;
// The tool moves by its own width in this many frames, so each frame changes some vertices that no later frame does.
constexpr std::size_t frames_to_cross = 16;

kernels::Stroke stroke_of(std::uint64_t seed, std::uint32_t frame, std::size_t changed, std::size_t vertices) {
    const std::uint64_t stamp = kernels::mix(seed + frame);
    const float turn = static_cast<float>(seed % 1024 + frame) / 64;
    const float tilt = static_cast<float>(stamp % 1024) / 2048;
    const float ct = std::cos(turn);
    const float st = std::sin(turn);
    const float cl = std::cos(tilt);
    const float sl = std::sin(tilt);
    const kernels::Tool tool{{{ct * cl, -st, ct * sl}, {st * cl, ct, st * sl}, {-sl, 0, cl}}, frame, stamp};
    const std::size_t first = (seed % vertices + frame * (changed / frames_to_cross + 1)) % vertices;
    // Along the tool's own axis.
    return {tool, first, -depth * tool.rotation[0][2], -depth * tool.rotation[1][2], -depth * tool.rotation[2][2]};
}

auto bits_of(const kernels::Pose& pose) { return std::bit_cast<std::array<std::byte, sizeof pose>>(pose); }

}  // namespace

std::string difference(const Fingerprint& replica, const Fingerprint& master, std::uint64_t frames) {
    if (replica.pose.frames != frames) {
        return fmt::format("a replica applied {} of {}", replica.pose.frames, counted(frames, "frame"));
    }
    if (bits_of(replica.pose) != bits_of(master.pose)) {
        return "a replica's tool differs from the master's, or did in an earlier frame";
    }
    return replica.digest == master.digest ? "" : "a replica's mesh differs from the master's";
}

Scene::Scene(const MemoryKind& memory, std::size_t vertices)
    : pose_(memory.allocate(sizeof(kernels::Pose))),
      vertices_(memory.allocate(vertices * sizeof(kernels::Vertex))),
      mesh_{pose_.as<kernels::Pose>(), vertices_.as<kernels::Vertex>(), vertices},
      kernels_(memory.on_device ? &kernels::cuda_mesh() : &kernels::cpu_mesh()) {}

kernels::StreamHandle Scene::handle(gpu::Stream& stream) const {
    return vertices_.kind->on_device ? stream.handle() : nullptr;
}

kernels::Update Scene::view(const Buffer& update) const {
    std::byte* data = vertices_.kind->on_device ? update.device : update.host;
    return {reinterpret_cast<kernels::Tool*>(data), reinterpret_cast<kernels::Vertex*>(data + update_bytes(0)),
            (update.bytes - update_bytes(0)) / sizeof(kernels::Vertex)};
}

void Scene::reset(std::uint64_t seed, gpu::Stream& stream) {
    seed_ = seed;
    frame_ = 0;
    kernels_->rest(mesh_, seed, handle(stream));
    stream.wait();
}

void Scene::deform(const Buffer& update, gpu::Stream& stream) {
    const kernels::Update room = view(update);
    kernels_->deform(mesh_, stroke_of(seed_, frame_++, room.count, mesh_.count), room, handle(stream));
}

void Scene::apply(const Buffer& update, gpu::Stream& stream) { kernels_->apply(mesh_, view(update), handle(stream)); }

Fingerprint Scene::fingerprint(gpu::Stream& stream) const {
    const std::uint64_t digest = kernels_->digest(mesh_, handle(stream));
    stream.wait();
    return {*pose_.on_host().as<kernels::Pose>(), digest};
}

void Scene::corrupt() const { vertices_.corrupt(mesh_.count / 2 * sizeof(kernels::Vertex)); }

}  // namespace gpupath::fanout
