#include "kernels/launch.cuh"
#include "kernels/stencil.hpp"

namespace gpupath::kernels {
namespace {

__device__ Mismatch tally;

// The untimed kernels run one thread per cell, in blocks of 64 x 4 x 1.
constexpr dim3 cell_block(64, 4, 1);

dim3 cell_grid(const Box& box) {
    return {ceil_div(box.size.x, cell_block.x), ceil_div(box.size.y, cell_block.y), static_cast<unsigned>(box.size.z)};
}

__device__ Point thread_cell(const Box& box) {
    return {box.origin.x + static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x),
            box.origin.y + static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y),
            box.origin.z + static_cast<int>(blockIdx.z)};
}

__global__ void initialise_kernel(double* field, Block block, std::uint64_t seed, bool poison_owned) {
    if (const Point p = thread_cell(block.with_ghosts()); block.with_ghosts().contains(p)) {
        field[block.index(p)] = block.initial(p, seed, poison_owned);
    }
}

__global__ void reference_kernel(double* next, const double* field, Block block) {
    if (const Point p = thread_cell(block.owned); block.owned.contains(p)) {
        next[block.index(p)] = jacobi_at(field + block.index(p), block.pitch(), block.plane());
    }
}

__global__ void compare_kernel(const double* field, Block block, const double* expected, Block larger) {
    const Box& box = block.owned;
    const Point p = thread_cell(box);
    if (box.contains(p) && field[block.index(p)] != expected[larger.index(p)]) {
        const auto row = static_cast<std::size_t>(p.z - box.origin.z) * box.size.y + (p.y - box.origin.y);
        add_mismatch(tally, row * box.size.x + (p.x - box.origin.x));
    }
}

__device__ double2 pair_at(const double* cell) { return *reinterpret_cast<const double2*>(cell); }

// Each thread takes two neighbouring cells up through `Planes` planes, with the cells below and above in
// registers. The neighbours in a plane come from the cache.
template <int Planes>
__global__ void step_kernel(double* __restrict__ next, const double* __restrict__ field, Block block) {
    const Box& box = block.owned;
    const int x = 2 * static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    const int y = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
    const int z = Planes * static_cast<int>(blockIdx.z);
    if (x >= box.size.x || y >= box.size.y) {
        return;
    }
    const bool both = x + 1 < box.size.x;
    const std::ptrdiff_t pitch = block.pitch();
    const std::ptrdiff_t plane = block.plane();
    std::ptrdiff_t i = block.index({box.origin.x + x, box.origin.y + y, box.origin.z + z});

    double2 below = pair_at(field + i - plane);
    double2 centre = pair_at(field + i);
#pragma unroll
    for (int k = 0; k < Planes && z + k < box.size.z; ++k, i += plane) {
        const double2 above = pair_at(field + i + plane);
        const double2 south = pair_at(field + i - pitch);
        const double2 north = pair_at(field + i + pitch);
        const double first = jacobi(field[i - 1], centre.y, south.x, north.x, below.x, above.x);
        if (both) {
            const double second = jacobi(centre.x, field[i + 2], south.y, north.y, below.y, above.y);
            *reinterpret_cast<double2*>(next + i) = {first, second};
        } else {
            next[i] = first;
        }
        below = centre;
        centre = above;
    }
}

// One launch serves every face: blockIdx.y picks it.
template <bool Pack>
__global__ void faces_kernel(double* field, Block block, Faces faces) {
    const Box& box = faces.box[blockIdx.y];
    if (const std::size_t i = thread_index(); i < box.cells()) {
        double& cell = field[block.index(box.cell(i))];
        double& packed = faces.packed[blockIdx.y][i];
        (Pack ? packed : cell) = Pack ? cell : packed;
    }
}

void initialise(double* field, Block block, std::uint64_t seed, bool poison_owned, StreamHandle stream) {
    initialise_kernel<<<cell_grid(block.with_ghosts()), cell_block, 0, stream>>>(field, block, seed, poison_owned);
    check_launch("initialise");
}

void step(double* next, const double* field, Block block, StreamHandle stream) {
    constexpr int planes = 8;
    constexpr dim3 threads(64, 4, 1);
    const Point size = block.owned.size;
    const dim3 grid(ceil_div(size.x, 2UL * threads.x), ceil_div(size.y, threads.y), ceil_div(size.z, planes));
    step_kernel<planes><<<grid, threads, 0, stream>>>(next, field, block);
    check_launch("step");
}

void reference_step(double* next, const double* field, Block block, StreamHandle stream) {
    reference_kernel<<<cell_grid(block.owned), cell_block, 0, stream>>>(next, field, block);
    check_launch("reference_step");
}

template <bool Pack>
void move_faces(double* field, Block block, const Faces& faces, StreamHandle stream) {
    if (faces.count == 0) {
        return;
    }
    std::size_t most = 0;
    for (int f = 0; f < faces.count; ++f) {
        most = std::max(most, faces.box[f].cells());
    }
    faces_kernel<Pack><<<dim3(blocks_for(most), faces.count), block_threads, 0, stream>>>(field, block, faces);
    check_launch(Pack ? "pack" : "unpack");
}

Mismatch compare(const double* field, Block block, const double* expected, Block larger, StreamHandle stream) {
    return tally_of(tally, "compare", stream, [&] {
        compare_kernel<<<cell_grid(block.owned), cell_block, 0, stream>>>(field, block, expected, larger);
    });
}

}  // namespace

const StencilKernels& cuda_stencil() {
    static constexpr StencilKernels kernels{initialise,        step,   reference_step, move_faces<true>,
                                            move_faces<false>, compare};
    return kernels;
}

}  // namespace gpupath::kernels
