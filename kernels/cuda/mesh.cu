#include "kernels/cuda/launch.cuh"
#include "kernels/mesh.hpp"

namespace gpupath::kernels {
namespace {

// Each thread ends with an atomic add, so the grid is kept small.
constexpr unsigned most_digest_blocks = 256;

// Its count holds the digest.
__device__ Mismatch tally;

__global__ void rest_kernel(Mesh mesh, std::uint64_t seed) {
    const std::size_t i = thread_index();
    if (i == 0) {
        *mesh.pose = {};
    }
    if (i < mesh.count) {
        mesh.vertices[i] = at_rest(seed, static_cast<std::uint32_t>(i));
    }
}

__global__ void deform_kernel(Mesh mesh, Stroke stroke, Update update) {
    const std::size_t i = thread_index();
    if (i == 0) {
        *update.tool = stroke.tool;
        take_tool(*mesh.pose, stroke.tool);
    }
    if (i < update.count) {
        const std::size_t place = stroke.first + i - (stroke.first + i < mesh.count ? 0 : mesh.count);
        const Vertex vertex = pushed(mesh.vertices[place], stroke);
        mesh.vertices[place] = vertex;
        update.vertices[i] = vertex;
    }
}

__global__ void apply_kernel(Mesh mesh, Update update) {
    const std::size_t i = thread_index();
    if (i == 0) {
        take_tool(*mesh.pose, *update.tool);
    }
    if (i < update.count) {
        if (const Vertex vertex = update.vertices[i]; vertex.index < mesh.count) {
            mesh.vertices[vertex.index] = vertex;
        }
    }
}

__global__ void digest_kernel(const ulonglong2* vertices, std::size_t count) {
    unsigned long long sum = 0;
    for (std::size_t i = thread_index(); i < count; i += static_cast<std::size_t>(gridDim.x) * blockDim.x) {
        const ulonglong2 halves = vertices[i];
        sum += vertex_digest(halves.x, halves.y, i);
    }
    atomicAdd(&tally.count, sum);
}

void rest(Mesh mesh, std::uint64_t seed, StreamHandle stream) {
    rest_kernel<<<blocks_for(mesh.count), block_threads, 0, stream>>>(mesh, seed);
    check_launch("rest");
}

void deform(Mesh mesh, const Stroke& stroke, Update update, StreamHandle stream) {
    deform_kernel<<<blocks_for(update.count), block_threads, 0, stream>>>(mesh, stroke, update);
    check_launch("deform");
}

void apply(Mesh mesh, Update update, StreamHandle stream) {
    apply_kernel<<<blocks_for(update.count), block_threads, 0, stream>>>(mesh, update);
    check_launch("apply");
}

std::uint64_t digest(Mesh mesh, StreamHandle stream) {
    const auto launch = [&] {
        digest_kernel<<<std::min(most_digest_blocks, blocks_for(mesh.count)), block_threads, 0, stream>>>(
            reinterpret_cast<const ulonglong2*>(mesh.vertices), mesh.count);
    };
    return tally_of(tally, "digest", stream, launch).count;
}

}  // namespace

const MeshKernels& cuda_mesh() {
    static constexpr MeshKernels kernels{rest, deform, apply, digest};
    return kernels;
}

}  // namespace gpupath::kernels
