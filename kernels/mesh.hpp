// A mesh that a tool deforms, and the updates that keep its copies the same.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/portable.hpp"

namespace gpupath::kernels {

// It carries its own index, so that an update can list any vertices.
struct alignas(16) Vertex {
    float x;
    float y;
    float z;
    std::uint32_t index;
};

struct alignas(16) Tool {
    float rotation[3][3];  // NOLINT(modernize-avoid-c-arrays): device memory
    std::uint32_t frame;
    std::uint64_t stamp;  // differs from frame to frame and from batch to batch
};

// All of a scene but its vertices.
struct Pose {
    Tool tool;
    // A digest of every tool so far, in order. Updates hold absolute positions, which would otherwise hide a lost
    // frame.
    std::uint64_t history;
    std::uint64_t frames;
};

struct Mesh {
    Pose* pose;
    Vertex* vertices;
    std::size_t count;
};

// The tool, and right behind it the changed vertices.
struct Update {
    Tool* tool;
    Vertex* vertices;
    std::size_t count;
};

// What the tool does in one frame: it pushes the update's count of vertices from `first` on, round the mesh's end.
struct Stroke {
    Tool tool;
    std::size_t first;
    float dx;
    float dy;
    float dz;
};

// A rough sheet, 1024 vertices wide.
GPUPATH_HOST_DEVICE constexpr Vertex at_rest(std::uint64_t seed, std::uint32_t index) {
    return {static_cast<float>(index & 1023U) / 1024, static_cast<float>(index >> 10U & 1023U) / 1024,
            static_cast<float>(mix(seed + index) & 0xFFFFU) / 65536, index};
}

// Only additions, so that the CPU and the GPU agree bit for bit.
GPUPATH_HOST_DEVICE constexpr Vertex pushed(const Vertex& vertex, const Stroke& stroke) {
    return {vertex.x + stroke.dx, vertex.y + stroke.dy, vertex.z + stroke.dz, vertex.index};
}

GPUPATH_HOST_DEVICE constexpr void take_tool(Pose& pose, const Tool& tool) {
    pose = {tool, mix(pose.history + tool.stamp), pose.frames + 1};
}

// `mix` is one-to-one, so a change in either half of a vertex always changes this, and with it the mesh's sum.
GPUPATH_HOST_DEVICE constexpr std::uint64_t vertex_digest(std::uint64_t low, std::uint64_t high, std::size_t place) {
    return mix(mix(mix(place) + low) + high);
}

struct MeshKernels {
    // Also clears the pose.
    void (*rest)(Mesh, std::uint64_t seed, StreamHandle);
    // Changes the mesh, and writes the new positions into the update.
    void (*deform)(Mesh, const Stroke&, Update, StreamHandle);
    // Ignores an index outside the mesh, which only corrupted data can hold.
    void (*apply)(Mesh, Update, StreamHandle);
    // The sum of every `vertex_digest`. Waits for the stream.
    std::uint64_t (*digest)(Mesh, StreamHandle);
};

const MeshKernels& cpu_mesh();
const MeshKernels& cuda_mesh();

}  // namespace gpupath::kernels
