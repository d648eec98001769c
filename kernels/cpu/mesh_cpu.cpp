#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "kernels/mesh.hpp"

namespace gpupath::kernels {
namespace {

void rest(Mesh mesh, std::uint64_t seed, StreamHandle /*stream*/) {
    *mesh.pose = {};
    for (std::size_t i = 0; i < mesh.count; ++i) {
        mesh.vertices[i] = at_rest(seed, static_cast<std::uint32_t>(i));
    }
}

// `pushed` in one register, which GCC does not find by itself. An index is no float, so it stays out of the sum.
void push(Vertex* vertices, Vertex* changed, std::size_t count, const Stroke& stroke) {
    using Floats = float __attribute__((vector_size(16)));
    using Words = std::uint32_t __attribute__((vector_size(16)));
    const Floats step{stroke.dx, stroke.dy, stroke.dz, 0};
    const Words position{~0U, ~0U, ~0U, 0};
    for (std::size_t i = 0; i < count; ++i) {
        const auto old = std::bit_cast<Words>(vertices[i]);
        const auto moved = std::bit_cast<Words>(std::bit_cast<Floats>(old & position) + step);
        // Assigned as a Vertex it would go field by field through the stack, at a sixth of the speed.
        const Words whole = moved | (old & ~position);
        std::memcpy(vertices + i, &whole, sizeof whole);
        std::memcpy(changed + i, &whole, sizeof whole);
    }
}

void deform(Mesh mesh, const Stroke& stroke, Update update, StreamHandle /*stream*/) {
    *update.tool = stroke.tool;
    take_tool(*mesh.pose, stroke.tool);
    const std::size_t before_end = std::min(update.count, mesh.count - stroke.first);
    push(mesh.vertices + stroke.first, update.vertices, before_end, stroke);
    push(mesh.vertices, update.vertices + before_end, update.count - before_end, stroke);
}

void apply(Mesh mesh, Update update, StreamHandle /*stream*/) {
    take_tool(*mesh.pose, *update.tool);
    for (std::size_t i = 0; i < update.count; ++i) {
        if (const Vertex& vertex = update.vertices[i]; vertex.index < mesh.count) {
            mesh.vertices[vertex.index] = vertex;
        }
    }
}

std::uint64_t digest(Mesh mesh, StreamHandle /*stream*/) {
    std::uint64_t sum = 0;
    for (std::size_t i = 0; i < mesh.count; ++i) {
        const auto [low, high] = std::bit_cast<std::array<std::uint64_t, 2>>(mesh.vertices[i]);
        sum += vertex_digest(low, high, i);
    }
    return sum;
}

}  // namespace

const MeshKernels& cpu_mesh() {
    static constexpr MeshKernels kernels{rest, deform, apply, digest};
    return kernels;
}

}  // namespace gpupath::kernels
