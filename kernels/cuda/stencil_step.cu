// The timed step. One launch covers several boxes of any shape, so that a block's whole shell takes one.
#include "kernels/cuda/stencil_cuda.hpp"
#include "kernels/cuda/stencil_step.cuh"

namespace gpupath::kernels {
namespace {

// The seven-point stencil is quickest with six blocks, and one plane ahead. Left to itself the compiler fits eight.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 750
constexpr int seven_point_blocks = 4;  // all that Turing holds
#else
constexpr int seven_point_blocks = 6;
#endif

template <class F>
constexpr int least_blocks = is_seven_point<F> ? seven_point_blocks : blocks_for_loading_ahead<F>;

template <class F, class T = typename F::T>
__global__ __launch_bounds__(tile_threads, least_blocks<F>) void step_kernel(T* __restrict__ next,
                                                                             const T* __restrict__ field,
                                                                             StepPlan plan) {
    int b = plan.count - 1;
    while (plan.boxes[b].first_tile > blockIdx.x) {
        --b;
    }
    const Tiling box = plan.boxes[b];
    const Start start = start_of<F>(plan, box, blockIdx.x - box.first_tile);
    if constexpr (is_seven_point<F>) {
        Column(next, field, plan, start, NoSides{}).step();
    } else {
        step_any<F>(next, field, plan, start);
    }
}

template <class F, class T = typename F::T>
void launch(const Boxes& boxes, void* next, const void* field, const Block& block, StreamHandle stream) {
    const StepPlan plan = plan_step(boxes, block, thread_cells<F>());
    const dim3 grid(plan.tiles, block.stencil.fields);
    step_kernel<F><<<grid, tile_threads, 0, stream>>>(static_cast<T*>(next), static_cast<const T*>(field), plan);
}

}  // namespace

void cuda_step_in(const Boxes& boxes, void* next, const void* field, Block block, StreamHandle stream) {
    if (boxes.count > 0) {
        with_form(block.stencil, [&]<class F>(F /*form*/) { launch<F>(boxes, next, field, block, stream); });
        check_launch("step");
    }
}

}  // namespace gpupath::kernels
