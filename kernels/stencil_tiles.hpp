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

// Its size is not above 0 along some axis if they have no cell in common.
GPUPATH_HOST_DEVICE inline Box intersection(const Box& a, const Box& b) {
    const auto later = [](int p, int q) { return p > q ? p : q; };
    const auto earlier = [](int p, int q) { return p < q ? p : q; };
    const Point first{later(a.origin.x, b.origin.x), later(a.origin.y, b.origin.y), later(a.origin.z, b.origin.z)};
    return {first,
            {earlier(a.origin.x + a.size.x, b.origin.x + b.size.x) - first.x,
             earlier(a.origin.y + a.size.y, b.origin.y + b.size.y) - first.y,
             earlier(a.origin.z + a.size.z, b.origin.z + b.size.z) - first.z}};
}

// Whether a tile of a whole block has no cell that reads a ghost cell or is a neighbour's.
GPUPATH_HOST_DEVICE inline bool is_inner_tile(const Box& tile, Point size, Point reach) {
    const auto& [first, cells] = tile;
    return first.x >= reach.x && first.x + cells.x <= size.x - reach.x && first.y >= reach.y &&
           first.y + cells.y <= size.y - reach.y && first.z >= reach.z && first.z + cells.z <= size.z - reach.z;
}

// How many of its tiles are not. The plan's only box is the whole block.
inline unsigned outer_tiles(const StepPlan& plan, Point each, Point reach) {
    const Point size = plan.boxes[0].size;
    const Point tile = tile_box(plan.boxes[0], each, 0).size;
    const auto inner = [](int cells, int step, int margin) {
        return static_cast<unsigned>(std::max(0, (cells - margin) / step - (margin + step - 1) / step));
    };
    return plan.tiles -
           inner(size.x, tile.x, reach.x) * inner(size.y, tile.y, reach.y) * inner(size.z, tile.z, reach.z);
}

// One thread's share in copying a finished tile's part of each face to the neighbours. The plan's only box is the whole
// block. Coming after the stencil's loop, it leaves that loop as it is without an exchange.
template <class T>
GPUPATH_HOST_DEVICE inline void store_ghosts(const T* next, const StepPlan& plan, const GhostStores& stores,
                                             const Box& tile, unsigned field, unsigned thread) {
    const T* own = next + plan.boxes[0].start + field * plan.volume;
    for (int f = 0; f < stores.count; ++f) {
        const GhostStore& face = stores.faces[f];
        const Box part = intersection(tile, face.box);
        if (part.size.x <= 0 || part.size.y <= 0 || part.size.z <= 0) {
            continue;
        }
        T* theirs = static_cast<T*>(face.to) + field * face.volume;
        const Point corner = face.box.origin;
        const unsigned cells = part.size.x * part.size.y * part.size.z;
        for (unsigned i = thread; i < cells; i += tile_threads) {
            const Point p = part.cell(i);
            theirs[(p.x - corner.x) + (p.y - corner.y) * face.pitch + (p.z - corner.z) * face.plane] =
                own[p.x + p.y * plan.pitch + p.z * plan.plane];
        }
    }
}

}  // namespace gpupath::kernels
