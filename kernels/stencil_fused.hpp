// Which tiles and threads of a fused step store ghost cells, and which tiles the neighbours wait for. The CPU can
// follow it too, to test it. All boxes are counted from the block's first cell.
#pragma once

#include <array>
#include <climits>
#include <span>

#include "kernels/stencil_tiles.hpp"

namespace gpupath::kernels {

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

GPUPATH_HOST_DEVICE inline bool is_empty(const Box& box) {
    return box.size.x <= 0 || box.size.y <= 0 || box.size.z <= 0;
}

GPUPATH_HOST_DEVICE inline bool encloses(const Box& whole, const Box& part) {
    const auto& [first, size] = part;
    return whole.contains(first) && whole.contains({first.x + size.x - 1, first.y + size.y - 1, first.z + size.z - 1});
}

struct FusedPlan {
    StepPlan step;  // its only box is the whole block
    // The seven-point stencil stores the two faces across x from its registers. `to` is null where it does not.
    GhostStore west;
    GhostStore east;
    PackedGhosts packed;
    GhostStores copied;  // the others, which a tile copies when it is done
    Box uncopied;        // a tile within it has no part in those
    Box unshared;        // a tile within it neither stores nor reads another rank's ghost cells
    unsigned shared_tiles;
    // The tiles at the far end of the last axis go first. Where only that axis is cut, the signal then leaves early.
    unsigned last_layer;

    [[nodiscard]] GPUPATH_HOST_DEVICE unsigned tile_of_block(unsigned block) const {
        return block < last_layer ? step.tiles - last_layer + block : block - last_layer;
    }
};

// Takes a face of the block, which has `size` cells, out of `box`. An edge or a corner lies in some face, and changes
// nothing.
inline void leave_out(Box& box, const Box& face, Point size) {
    constexpr std::array axes{&Point::x, &Point::y, &Point::z};
    const auto is_thin = [&](int Point::* axis) { return face.size.*axis < size.*axis; };
    const auto thin = std::ranges::count_if(axes, is_thin);
    if (thin == 0) {
        box.size = {};
    } else if (thin == 1) {
        int Point::* const axis = *std::ranges::find_if(axes, is_thin);
        const bool near = face.origin.*axis == 0;
        const int end = std::min(box.origin.*axis + box.size.*axis, near ? INT_MAX : face.origin.*axis);
        box.origin.*axis = std::max(box.origin.*axis, near ? face.size.*axis : 0);
        box.size.*axis = end - box.origin.*axis;
    }
}

// Whether the threads at the ends of the rows handle the faces across x. In a narrower block one would have both.
template <class F>
bool has_side_threads(const Block& block) {
    return is_seven_point<F> && block.owned.size.x > thread_cells<F>().x;
}

inline bool can_read_packed_ghosts(const Block& block) {
    bool can = false;
    with_form(block.stencil, [&]<class F>(F /*form*/) { can = has_side_threads<F>(block); });
    return can;
}

template <class F>
FusedPlan plan_fused_step(const Block& block, const GhostStores& stores, PackedGhosts packed = {}) {
    constexpr Point each = thread_cells<F>();
    const StepPlan step = plan_step({1, {block.owned}}, block, each);
    const Tiling& tiling = step.boxes[0];
    const Point size = tiling.size;
    const Point tile = tile_box(tiling, each, 0).size;
    const auto round_up = [](int cells, int multiple) { return (cells + multiple - 1) / multiple * multiple; };
    const Box all{{}, {round_up(size.x, tile.x), round_up(size.y, tile.y), round_up(size.z, tile.z)}};
    FusedPlan plan{step, {}, {}, packed, {}, all, all, 0, tiling.across * (F::dimensions == 3 ? tiling.down : 1)};
    for (const GhostStore& face : std::span(stores.faces, stores.count)) {
        if (has_side_threads<F>(block) && face.box.size.x == 1) {
            (face.box.origin.x == 0 ? plan.west : plan.east) = face;
        } else {
            plan.copied.faces[plan.copied.count++] = face;
            leave_out(plan.uncopied, face.box, size);
        }
        if (!face.to_self) {
            leave_out(plan.unshared, face.box, size);
        }
    }
    const auto within = [&](int Point::* axis) {
        const int first = plan.unshared.origin.*axis;
        const int count = (first + plan.unshared.size.*axis - round_up(first, tile.*axis)) / tile.*axis;
        return static_cast<unsigned>(std::max(0, count));
    };
    plan.shared_tiles = step.tiles - within(&Point::x) * within(&Point::y) * within(&Point::z);
    return plan;
}

// One thread's part in the two faces across x.
template <class T>
struct SideStore {
    T* to = nullptr;  // for its first plane, or null if it has no part
    std::ptrdiff_t plane = 0;
    bool west = false;  // it stores its first cell of a row, and otherwise its last
};

// `left` counts the cells from the thread's first to the block's far sides.
template <class F, class T = typename F::T>
GPUPATH_HOST_DEVICE inline SideStore<T> side_store(const FusedPlan& plan, Point left, unsigned field) {
    const Point size = plan.step.boxes[0].size;
    const bool first = left.x == size.x;
    const GhostStore& face = first ? plan.west : plan.east;
    if (face.to == nullptr || (!first && left.x > thread_cells<F>().x)) {
        return {};
    }
    const std::ptrdiff_t index = (size.y - left.y) * face.pitch + (size.z - left.z) * face.plane + field * face.volume;
    return {static_cast<T*>(face.to) + index, face.plane, first};
}

// One thread's part in the packed ghost cells.
template <class T>
struct SideLoad {
    const T* from = nullptr;  // for its first plane, or null if it has no part
    int plane = 0;
    bool west = false;
};

template <class F, class T = typename F::T>
GPUPATH_HOST_DEVICE inline SideLoad<T> side_load(const FusedPlan& plan, Point left, unsigned field) {
    const Point size = plan.step.boxes[0].size;
    const bool first = left.x == size.x;
    const void* face = first ? plan.packed.west : plan.packed.east;
    const std::ptrdiff_t index = (std::ptrdiff_t{field} * size.z + (size.z - left.z)) * size.y + (size.y - left.y);
    const bool has_part = face != nullptr && (first || left.x <= thread_cells<F>().x);
    return {has_part ? static_cast<const T*>(face) + index : nullptr, size.y, first};
}

// One thread's share in copying a finished tile's part of each face to the neighbours.
template <class T>
GPUPATH_HOST_DEVICE inline void store_ghosts(const T* next, const StepPlan& plan, const GhostStores& stores,
                                             const Box& tile, unsigned field, unsigned thread) {
    const T* own = next + plan.boxes[0].start + field * plan.volume;
    for (int f = 0; f < stores.count; ++f) {
        const GhostStore& face = stores.faces[f];
        const Box part = intersection(tile, face.box);
        if (is_empty(part)) {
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
