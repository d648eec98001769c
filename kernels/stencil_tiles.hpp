// How a step on the GPU divides the cells among thread blocks and threads. The CPU can follow it too, to test it.
#pragma once

#include <algorithm>
#include <bit>
#include <type_traits>

#include "kernels/stencil.hpp"

namespace gpupath::kernels {

inline constexpr unsigned tile_threads = 256;
// How many cells each thread takes along the last axis.
inline constexpr int tile_depth = 8;

// A box, cut into tiles of one thread block each.
struct Tiling {
    std::ptrdiff_t start;  // the index of its first cell
    Point size;
    unsigned row_bits;  // a row of a tile has 2^row_bits threads
    unsigned across;
    unsigned down;
    unsigned first_tile;
};

struct StepPlan {
    Tiling boxes[std::extent_v<decltype(Boxes::box)>];  // NOLINT(modernize-avoid-c-arrays): a kernel argument
    int count;
    unsigned tiles;
    std::ptrdiff_t pitch;
    std::ptrdiff_t plane;
    std::ptrdiff_t volume;
};

template <class F>
inline constexpr bool is_seven_point = F::dimensions == 3 && !F::box && F::width == 1;

// The cells of one thread.
template <class F>
GPUPATH_HOST_DEVICE constexpr Point thread_cells() {
    constexpr bool flat = F::dimensions == 2;
    return {is_seven_point<F> ? static_cast<int>(16 / sizeof(typename F::T)) : 1, flat ? tile_depth : 1,
            flat ? 1 : tile_depth};
}

inline StepPlan plan_step(const Boxes& boxes, const Block& block, Point each) {
    constexpr unsigned longest_row = 64;
    const auto parts = [](unsigned cells, unsigned part) { return (cells + part - 1) / part; };
    StepPlan plan{{}, boxes.count, 0, block.pitch(), block.plane(), block.volume()};
    for (int b = 0; b < boxes.count; ++b) {
        const Point size = boxes.box[b].size;
        const unsigned row = std::min(longest_row, std::bit_ceil(parts(size.x, each.x)));
        const Tiling& tiling = plan.boxes[b] = {.start = block.index(boxes.box[b].origin),
                                                .size = size,
                                                .row_bits = static_cast<unsigned>(std::countr_zero(row)),
                                                .across = parts(size.x, row * each.x),
                                                .down = parts(size.y, tile_threads / row * each.y),
                                                .first_tile = plan.tiles};
        plan.tiles += tiling.across * tiling.down * parts(size.z, each.z);
    }
    return plan;
}

// A thread's first cell, counted from the box's. It may lie beyond the box.
GPUPATH_HOST_DEVICE inline Point first_cell(const Tiling& box, Point each, unsigned tile, unsigned thread) {
    const unsigned strip = tile / box.across;
    const unsigned column = ((tile % box.across) << box.row_bits) + (thread & ((1U << box.row_bits) - 1));
    const unsigned row = strip % box.down * (tile_threads >> box.row_bits) + (thread >> box.row_bits);
    return {static_cast<int>(column) * each.x, static_cast<int>(row) * each.y,
            static_cast<int>(strip / box.down) * each.z};
}

// All that the threads of a tile take.
GPUPATH_HOST_DEVICE inline Box tile_box(const Tiling& box, Point each, unsigned tile) {
    return {first_cell(box, each, tile, 0),
            {each.x << box.row_bits, static_cast<int>(tile_threads >> box.row_bits) * each.y, each.z}};
}

}  // namespace gpupath::kernels
