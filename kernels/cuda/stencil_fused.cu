// A step and its exchange in one launch.
//
// Only the last outer tile to finish waits for the neighbours, and the ghost cells are read by the next launch. So no
// block holds a multiprocessor that a neighbour on the same GPU needs, and the stencil's loads may stay cached.
#include "kernels/cuda/peer.cuh"
#include "kernels/cuda/stencil_step.cuh"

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

// The first warp of each outer tile calls it, with a thread for each link.
__device__ void end_step(const Endpoint& endpoint, unsigned tiles) {
    const bool last = threadIdx.x == 0 && count_tile(*endpoint.blocks_done, tiles);
    if (__any_sync(~0U, last ? 1 : 0) == 0) {
        return;
    }
    // The first thread acquires the stores of all tiles and passes them on, so each signal covers them.
    __threadfence();
    __syncwarp();
    const bool linked = threadIdx.x < endpoint.link_count;
    const Link link = linked ? endpoint.links[threadIdx.x] : Link{};
    if (linked) {
        MappedPeers::say(link.theirs->done, endpoint, link.peer);
    }
    __syncwarp();
    if (linked) {
        spin_until(endpoint, [&] { return MappedPeers::heard(link.own->done, endpoint); });
    }
}

template <class F, class T = typename F::T>
__global__ void fused_step_kernel(T* next, const T* __restrict__ field, const __grid_constant__ StepPlan plan,
                                  const __grid_constant__ GhostStores stores, const __grid_constant__ Endpoint endpoint,
                                  unsigned outer) {
    step_cells<F>(next, field, plan);
    const Box tile = tile_box(plan.boxes[0], thread_cells<F>(), blockIdx.x);
    if (is_inner_tile(tile, plan.boxes[0].size, Stencil{.dimensions = F::dimensions, .width = F::width}.reach())) {
        return;
    }
    __syncthreads();
    store_ghosts(next, plan, stores, tile, blockIdx.y, threadIdx.x);
    __syncthreads();
    if (threadIdx.x < warp_threads) {
        end_step(endpoint, outer * gridDim.y);
    }
}

template <class F, class T = typename F::T>
void launch(void* next, const void* field, const Block& block, const GhostStores& stores, const Endpoint& endpoint,
            StreamHandle stream) {
    const StepPlan plan = plan_step({1, {block.owned}}, block, thread_cells<F>());
    const dim3 grid(plan.tiles, block.stencil.fields);
    const unsigned outer = outer_tiles(plan, thread_cells<F>(), block.stencil.reach());
    fused_step_kernel<F><<<grid, tile_threads, 0, stream>>>(static_cast<T*>(next), static_cast<const T*>(field), plan,
                                                            stores, endpoint, outer);
}

}  // namespace

void cuda_fused_step(void* next, const void* field, const Block& block, const GhostStores& stores,
                     const Endpoint& endpoint, StreamHandle stream) {
    with_form(block.stencil, [&]<class F>(F /*form*/) { launch<F>(next, field, block, stores, endpoint, stream); });
    check_launch("fused_step");
}

}  // namespace gpupath::kernels
