// One thread's part in a step. The grid has a block for each tile, and a row of those for each field.
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/stencil_tiles.hpp"

namespace gpupath::kernels {

// A thread's first cell, and how many there are from it to the box's far sides.
struct Start {
    std::ptrdiff_t index;
    Point left;
};

template <class F>
__device__ Start start_of(const StepPlan& plan, unsigned tile) {
    int b = plan.count - 1;
    while (plan.boxes[b].first_tile > tile) {
        --b;
    }
    const Tiling box = plan.boxes[b];
    const Point p = first_cell(box, thread_cells<F>(), tile - box.first_tile, threadIdx.x);
    return {box.start + p.x + p.y * plan.pitch + p.z * plan.plane + blockIdx.y * plan.volume,
            {box.size.x - p.x, box.size.y - p.y, box.size.z - p.z}};
}

template <class F, class T = typename F::T>
__device__ __forceinline__ void step_any(T* __restrict__ next, const T* __restrict__ field, const StepPlan& plan,
                                         unsigned tile) {
    constexpr bool flat = F::dimensions == 2;
    auto [i, left] = start_of<F>(plan, tile);
    const int cells = left.x > 0 && left.y > 0 ? min(tile_depth, flat ? left.y : left.z) : 0;
    // Unrolled, neighbouring cells share their loads. A wide box would not fit in the registers.
    constexpr int unrolled = F::box && F::width > 1 ? 1 : tile_depth;
#pragma unroll unrolled
    for (int k = 0; k < tile_depth && k < cells; ++k, i += flat ? plan.pitch : plan.plane) {
        next[i] = jacobi_at(field + i, plan.pitch, plan.plane, F::dimensions, F::box, F::width);
    }
}

template <class T>
struct alignas(16) Cells {
    static constexpr int count = 16 / sizeof(T);
    T at[count];  // NOLINT(modernize-avoid-c-arrays): registers
};

// The seven-point stencil. Each thread takes 16 bytes of a row up through the planes, with the cells below and above
// in registers. The neighbours in a plane come from the cache. `also_for(left)` gives what else the thread does with
// each plane's result.
template <class F, class AlsoFor, class T = typename F::T>
__device__ __forceinline__ void step_seven_points(T* __restrict__ next, const T* __restrict__ field,
                                                  const StepPlan& plan, unsigned tile, AlsoFor also_for) {
    constexpr int count = Cells<T>::count;
    auto [i, left] = start_of<F>(plan, tile);
    if (left.x <= 0 || left.y <= 0) {
        return;
    }
    const auto load = [field](std::ptrdiff_t index) { return *reinterpret_cast<const Cells<T>*>(field + index); };
    const auto also = also_for(left);
    Cells<T> below = load(i - plan.plane);
    Cells<T> centre = load(i);
#pragma unroll
    for (int k = 0; k < tile_depth && k < left.z; ++k, i += plan.plane) {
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
        also(k, result);
        below = centre;
        centre = above;
    }
}

template <class F, class AlsoFor, class T = typename F::T>
__device__ __forceinline__ void step_cells(T* next, const T* field, const StepPlan& plan, unsigned tile,
                                           AlsoFor also_for) {
    if constexpr (is_seven_point<F>) {
        step_seven_points<F>(next, field, plan, tile, also_for);
    } else {
        step_any<F>(next, field, plan, tile);
    }
}

}  // namespace gpupath::kernels
