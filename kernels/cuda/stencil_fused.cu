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

template <class T>
struct StoreSide {
    SideStore<T> side;

    __device__ void operator()(int plane, const Cells<T>& cells) const {
        // An index that is not a constant would take the cells out of the registers.
        T value = cells.at[0];
#pragma unroll
        for (int x = 1; x < Cells<T>::count; ++x) {
            value = x == side.cell ? cells.at[x] : value;
        }
        if (side.to != nullptr) {
            __stcg(side.to + plane * side.plane, value);
        }
    }
};

template <class F>
constexpr int least_blocks = loads_ahead<F> ? blocks_if_loading_ahead : 0;

template <class F, class T = typename F::T>
__global__ __launch_bounds__(tile_threads,
                             least_blocks<F>) void fused_step_kernel(T* next, const T* __restrict__ field,
                                                                     const __grid_constant__ FusedPlan plan,
                                                                     const __grid_constant__ Endpoint endpoint) {
    const unsigned number = plan.tile_of_block(blockIdx.x);
    const Box tile = tile_box(plan.step.boxes[0], thread_cells<F>(), number);
    const bool copies = !encloses(plan.uncopied, tile);
    const bool shared = !encloses(plan.unshared, tile);
    const Start start = start_of<F>(plan.step, plan.step.boxes[0], number);
    if constexpr (is_seven_point<F>) {
        Column column(next, field, plan.step, start, StoreSide<T>{side_store<F>(plan, start.left, blockIdx.y)});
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
void launch(void* next, const void* field, const Block& block, const GhostStores& stores, const Endpoint& endpoint,
            StreamHandle stream) {
    const FusedPlan plan = plan_fused_step<F>(block, stores);
    const dim3 grid(plan.step.tiles, block.stencil.fields);
    fused_step_kernel<F>
        <<<grid, tile_threads, 0, stream>>>(static_cast<T*>(next), static_cast<const T*>(field), plan, endpoint);
}

}  // namespace

void cuda_fused_step(void* next, const void* field, const Block& block, const GhostStores& stores,
                     const Endpoint& endpoint, StreamHandle stream) {
    with_form(block.stencil, [&]<class F>(F /*form*/) { launch<F>(next, field, block, stores, endpoint, stream); });
    check_launch("fused_step");
}

}  // namespace gpupath::kernels
