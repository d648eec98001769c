// A step and its exchange in one launch.
//
// The last of the tiles that are shared with other ranks signals them. Only the grid's last block waits for their
// signals, and the ghost cells are read by the next launch. So no block holds a multiprocessor that a neighbour on the
// same GPU needs, and the stencil's loads may stay cached.
#include "kernels/cuda/peer.cuh"
#include "kernels/cuda/stencil_step.cuh"
#include "kernels/stencil_fused.hpp"

namespace gpupath::kernels {
namespace {

constexpr unsigned warp_threads = 32;
static_assert(Faces::most <= warp_threads);

// It only releases. An acquire would empty the multiprocessor's cache, which the other blocks' stencils are using.
__device__ bool count_tile(unsigned& tiles_done, unsigned tiles) {
    unsigned before = 0;
    // NOLINTNEXTLINE(portability-no-assembler): as in peer.cuh
    asm volatile("atom.release.gpu.inc.u32 %0, [%1], %2;" : "=r"(before) : "l"(&tiles_done), "r"(tiles - 1) : "memory");
    return before == tiles - 1;
}

// The first warp of each shared tile calls it, with a thread for each link.
__device__ void signal_if_last(const Endpoint& endpoint, unsigned tiles) {
    const bool last = threadIdx.x == 0 && count_tile(*endpoint.blocks_done, tiles);
    if (__any_sync(~0U, last ? 1 : 0) == 0) {
        return;
    }
    // The first thread acquires the stores of all tiles and passes them on, so each signal covers them.
    __threadfence();
    __syncwarp();
    if (threadIdx.x < endpoint.link_count) {
        const Link link = endpoint.links[threadIdx.x];
        MappedPeers::say(link.theirs->done, endpoint, link.peer);
    }
    __syncwarp();
}

// A column's part in the two faces across x.
template <class T>
struct Sides {
    SideLoad<T> in;
    SideStore<T> out;

    __device__ bool load(int plane, T& west, T& east) const {
        const bool packed = in.from != nullptr;
        const T ghost = packed ? __ldg(in.from + std::ptrdiff_t{plane} * in.plane) : 0;
        west = packed && in.west ? ghost : west;
        east = packed && !in.west ? ghost : east;
        return packed && !in.west;
    }

    __device__ void store(int plane, const Cells<T>& result, int in_row) const {
        // An index that is not a constant would take the cells out of the registers.
        T value = result.at[0];
#pragma unroll
        for (int x = 1; x < Cells<T>::count; ++x) {
            value = !out.west && x + 1 == in_row ? result.at[x] : value;
        }
        if (out.to != nullptr) {
            __stcg(out.to + plane * out.plane, value);
        }
    }
};

template <class F, bool Packed, class T = typename F::T>
__global__ __launch_bounds__(tile_threads, blocks_for_loading_ahead<F>) void fused_step_kernel(
    T* next, const T* __restrict__ field, const __grid_constant__ FusedPlan plan,
    const __grid_constant__ Endpoint endpoint) {
    const unsigned number = plan.tile_of_block(blockIdx.x);
    const Box tile = tile_box(plan.step.boxes[0], thread_cells<F>(), number);
    const bool copies = !encloses(plan.uncopied, tile);
    const bool shared = !encloses(plan.unshared, tile);
    const Start start = start_of<F>(plan.step, plan.step.boxes[0], number);
    if constexpr (is_seven_point<F>) {
        const SideLoad<T> in = Packed ? side_load<F>(plan, start.left, blockIdx.y) : SideLoad<T>{};
        Column column(next, field, plan.step, start, Sides<T>{in, side_store<F>(plan, start.left, blockIdx.y)});
        column.is_whole() ? column.step_whole() : column.step();
    } else {
        step_any<F>(next, field, plan.step, start);
    }
    if (copies) {
        __syncthreads();
        store_ghosts(next, plan.step, plan.copied, tile, blockIdx.y, threadIdx.x);
    }
    if (shared) {
        __syncthreads();
        if (threadIdx.x < warp_threads) {
            signal_if_last(endpoint, plan.shared_tiles * gridDim.y);
        }
    }
    const bool waits = blockIdx.x + 1 == gridDim.x && blockIdx.y + 1 == gridDim.y && plan.shared_tiles > 0;
    if (waits && threadIdx.x < endpoint.link_count) {
        Signals& signals = *endpoint.links[threadIdx.x].own;
        spin_until(endpoint, [&] { return MappedPeers::heard(signals.done, endpoint); });
    }
}

template <class F, class T = typename F::T>
void launch(void* next, const void* field, const Block& block, const FusedPlan& plan, const Endpoint& endpoint,
            StreamHandle stream) {
    const bool packed = plan.packed.west != nullptr || plan.packed.east != nullptr;
    const auto kernel = packed ? fused_step_kernel<F, is_seven_point<F>> : fused_step_kernel<F, false>;
    const dim3 grid(plan.step.tiles, block.stencil.fields);
    kernel<<<grid, tile_threads, 0, stream>>>(static_cast<T*>(next), static_cast<const T*>(field), plan, endpoint);
}

}  // namespace

void cuda_fused_step(void* next, const void* field, const Block& block, const GhostStores& stores, PackedGhosts packed,
                     const Endpoint& endpoint, StreamHandle stream) {
    with_form(block.stencil, [&]<class F>(F /*form*/) {
        launch<F>(next, field, block, plan_fused_step<F>(block, stores, packed), endpoint, stream);
    });
    check_launch("fused_step");
}

}  // namespace gpupath::kernels
