// The timed step. One launch covers several boxes of any shape, so that a block's whole shell takes one.
#include <bit>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/stencil_cuda.hpp"

namespace gpupath::kernels {
namespace {

// How many cells each thread takes along the last axis.
constexpr int depth = 8;

// A box, cut into tiles of one thread block each.
struct Tiling {
    std::ptrdiff_t start;  // the index of its first cell
    Point size;
    unsigned row_bits;  // a row of a tile has 2^row_bits threads
    unsigned across;
    unsigned down;
    unsigned first_tile;
};

struct Plan {
    Tiling boxes[std::extent_v<decltype(Boxes::box)>];  // NOLINT(modernize-avoid-c-arrays): a kernel argument
    int count;
    unsigned tiles;
    std::ptrdiff_t pitch;
    std::ptrdiff_t plane;
    std::ptrdiff_t volume;
};

Plan plan_for(const Boxes& boxes, const Block& block, unsigned cells_along_x) {
    constexpr unsigned longest_row = 64;
    const bool flat = block.stencil.dimensions == 2;
    Plan plan{{}, boxes.count, 0, block.pitch(), block.plane(), block.volume()};
    for (int b = 0; b < boxes.count; ++b) {
        const Point size = boxes.box[b].size;
        const unsigned row = std::min(longest_row, std::bit_ceil(ceil_div(size.x, cells_along_x)));
        const Tiling& tiling = plan.boxes[b] = {.start = block.index(boxes.box[b].origin),
                                                .size = size,
                                                .row_bits = static_cast<unsigned>(std::countr_zero(row)),
                                                .across = ceil_div(size.x, row * cells_along_x),
                                                .down = ceil_div(size.y, block_threads / row * (flat ? depth : 1)),
                                                .first_tile = plan.tiles};
        plan.tiles += tiling.across * tiling.down * ceil_div(size.z, depth);
    }
    return plan;
}

// A thread's first cell, and how many there are from it to the box's far sides.
struct Start {
    std::ptrdiff_t index;
    Point left;
};

template <int CellsAlongX, int CellsAlongY>
__device__ Start start_of(const Plan& plan) {
    int b = plan.count - 1;
    while (plan.boxes[b].first_tile > blockIdx.x) {
        --b;
    }
    const Tiling box = plan.boxes[b];
    const unsigned tile = blockIdx.x - box.first_tile;
    const unsigned strip = tile / box.across;
    const unsigned column = ((tile % box.across) << box.row_bits) + (threadIdx.x & ((1U << box.row_bits) - 1));
    const unsigned row = strip % box.down * (block_threads >> box.row_bits) + (threadIdx.x >> box.row_bits);
    const Point p{static_cast<int>(column) * CellsAlongX, static_cast<int>(row) * CellsAlongY,
                  static_cast<int>(strip / box.down) * depth};
    return {box.start + p.x + p.y * plan.pitch + p.z * plan.plane + blockIdx.y * plan.volume,
            {box.size.x - p.x, box.size.y - p.y, box.size.z - p.z}};
}

template <class F, class T = typename F::T>
__global__ void step_kernel(T* __restrict__ next, const T* __restrict__ field, Plan plan) {
    constexpr bool flat = F::dimensions == 2;
    auto [i, left] = start_of<1, flat ? depth : 1>(plan);
    const int cells = left.x > 0 && left.y > 0 ? min(depth, flat ? left.y : left.z) : 0;
    // Unrolled, neighbouring cells share their loads. A wide box would not fit in the registers.
    constexpr int unrolled = F::box && F::width > 1 ? 1 : depth;
#pragma unroll unrolled
    for (int k = 0; k < depth && k < cells; ++k, i += flat ? plan.pitch : plan.plane) {
        next[i] = jacobi_at(field + i, plan.pitch, plan.plane, F::dimensions, F::box, F::width);
    }
}

template <class T>
struct alignas(16) Cells {
    static constexpr int count = 16 / sizeof(T);
    T at[count];  // NOLINT(modernize-avoid-c-arrays): registers
};

// The seven-point stencil. Each thread takes 16 bytes of a row up through the planes, with the cells below and above
// in registers. The neighbours in a plane come from the cache.
template <class T>
__global__ void seven_point_kernel(T* __restrict__ next, const T* __restrict__ field, Plan plan) {
    constexpr int count = Cells<T>::count;
    auto [i, left] = start_of<count, 1>(plan);
    if (left.x <= 0 || left.y <= 0) {
        return;
    }
    const auto load = [field](std::ptrdiff_t index) { return *reinterpret_cast<const Cells<T>*>(field + index); };
    Cells<T> below = load(i - plan.plane);
    Cells<T> centre = load(i);
#pragma unroll
    for (int k = 0; k < depth && k < left.z; ++k, i += plan.plane) {
        const Cells<T> above = load(i + plan.plane);
        const Cells<T> south = load(i - plan.pitch);
        const Cells<T> north = load(i + plan.pitch);
        const T west = field[i - 1];
        const T east = left.x >= count ? field[i + count] : 0;
        Cells<T> result;
#pragma unroll
        for (int x = 0; x < count; ++x) {
            result.at[x] = jacobi(x == 0 ? west : centre.at[x - 1], x + 1 == count ? east : centre.at[x + 1],
                                  south.at[x], north.at[x], below.at[x], above.at[x]);
        }
        if (left.x >= count) {
            *reinterpret_cast<Cells<T>*>(next + i) = result;
        } else {
#pragma unroll
            for (int x = 0; x + 1 < count && x < left.x; ++x) {
                next[i + x] = result.at[x];
            }
        }
        below = centre;
        centre = above;
    }
}

template <class F, class T = typename F::T>
void launch(const Boxes& boxes, void* next, const void* field, const Block& block, StreamHandle stream) {
    constexpr bool seven_point = F::dimensions == 3 && !F::box && F::width == 1;
    const Plan plan = plan_for(boxes, block, seven_point ? Cells<T>::count : 1);
    const dim3 grid(plan.tiles, block.stencil.fields);
    if constexpr (seven_point) {
        seven_point_kernel<<<grid, block_threads, 0, stream>>>(static_cast<T*>(next), static_cast<const T*>(field),
                                                               plan);
    } else {
        step_kernel<F><<<grid, block_threads, 0, stream>>>(static_cast<T*>(next), static_cast<const T*>(field), plan);
    }
}

}  // namespace

void cuda_step_in(const Boxes& boxes, void* next, const void* field, Block block, StreamHandle stream) {
    if (boxes.count > 0) {
        with_form(block.stencil, [&]<class F>(F /*form*/) { launch<F>(boxes, next, field, block, stream); });
        check_launch("step");
    }
}

}  // namespace gpupath::kernels
