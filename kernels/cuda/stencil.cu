// The untimed kernels, with one thread for each cell and a row of blocks for each field.
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/stencil_cuda.hpp"

namespace gpupath::kernels {
namespace {

__device__ Mismatch tally;

dim3 grid_for(const Box& box, const Block& block) {
    return {blocks_for(box.cells()), static_cast<unsigned>(block.stencil.fields)};
}

__device__ int thread_field() { return static_cast<int>(blockIdx.y); }

template <class T>
__global__ void initialise_kernel(T* field, Block block, std::uint64_t seed, bool poison_owned) {
    if (const Box all = block.with_ghosts(); thread_index() < all.cells()) {
        const Point p = all.cell(thread_index());
        field[block.index(p, thread_field())] = block.initial<T>(p, seed, poison_owned, thread_field());
    }
}

template <class T>
__global__ void reference_kernel(Box box, T* next, const T* field, Block block) {
    if (thread_index() < box.cells()) {
        const std::ptrdiff_t i = block.index(box.cell(thread_index()), thread_field());
        const Stencil& s = block.stencil;
        next[i] = jacobi_at(field + i, block.pitch(), block.plane(), s.dimensions, s.box, s.width);
    }
}

template <class T>
__global__ void compare_kernel(Box box, const T* field, Block block, const T* expected, Block larger) {
    if (thread_index() < box.cells()) {
        const Point p = box.cell(thread_index());
        if (field[block.index(p, thread_field())] != expected[larger.index(p, thread_field())]) {
            add_mismatch(tally, thread_field() * box.cells() + thread_index());
        }
    }
}

void initialise(void* field, Block block, std::uint64_t seed, bool poison_owned, StreamHandle stream) {
    with_cell_type(block.stencil, [&]<class T>(T /*cell*/) {
        initialise_kernel<<<grid_for(block.with_ghosts(), block), block_threads, 0, stream>>>(
            static_cast<T*>(field), block, seed, poison_owned);
    });
    check_launch("initialise");
}

void reference_step_in(const Box& box, void* next, const void* field, Block block, StreamHandle stream) {
    with_cell_type(block.stencil, [&]<class T>(T /*cell*/) {
        reference_kernel<<<grid_for(box, block), block_threads, 0, stream>>>(box, static_cast<T*>(next),
                                                                             static_cast<const T*>(field), block);
    });
    check_launch("reference_step");
}

Mismatch compare_in(const Box& box, const void* field, Block block, const void* expected, Block larger,
                    StreamHandle stream) {
    return tally_of(tally, "compare", stream, [&] {
        with_cell_type(block.stencil, [&]<class T>(T /*cell*/) {
            compare_kernel<<<grid_for(box, block), block_threads, 0, stream>>>(box, static_cast<const T*>(field), block,
                                                                               static_cast<const T*>(expected), larger);
        });
    });
}

}  // namespace

const StencilKernels& cuda_stencil() {
    static constexpr StencilKernels kernels{initialise, cuda_step_in, reference_step_in,
                                            cuda_pack,  cuda_unpack,  compare_in};
    return kernels;
}

}  // namespace gpupath::kernels
