#include "benchmarks/halo/decomposition.hpp"

#include <algorithm>

#include "benchmarks/harness/units.hpp"

namespace gpupath::halo {
namespace {

using kernels::Box;
using kernels::Point;

constexpr std::array axes{&Point::x, &Point::y, &Point::z};

Box layer(Box box, int Point::* axis, int position) {
    box.origin.*axis = position;
    box.size.*axis = 1;
    return box;
}

}  // namespace

std::optional<std::array<int, 3>> process_grid(int ranks, int edge) {
    std::optional<std::array<int, 3>> best;
    for (int x = 1; x * x * x <= ranks; ++x) {
        for (int y = x; x * y * y <= ranks; ++y) {
            const int z = ranks / (x * y);
            // Each cut adds the same area, so the surface grows with x + y + z.
            if (x * y * z == ranks && z <= edge && (!best || x + y + z < (*best)[0] + (*best)[1] + (*best)[2])) {
                best = {x, y, z};
            }
        }
    }
    return best;
}

Part part_of(std::array<int, 3> grid, int edge, int rank) {
    const std::array strides{1, grid[0], grid[0] * grid[1]};
    Part part{.block = {.owned = {}, .edge = edge}, .neighbours = {}};
    Box& owned = part.block.owned;
    for (std::size_t a = 0; a < axes.size(); ++a) {
        const Share share = share_of(edge, grid.at(a), rank / strides.at(a) % grid.at(a));
        owned.origin.*axes.at(a) = static_cast<int>(share.begin);
        owned.size.*axes.at(a) = static_cast<int>(share.count);
    }
    for (std::size_t a = 0; a < axes.size(); ++a) {
        const auto axis = axes.at(a);
        const int begin = owned.origin.*axis;
        const int end = begin + owned.size.*axis;
        if (begin > 0) {
            part.neighbours.push_back({rank - strides.at(a), layer(owned, axis, begin), layer(owned, axis, begin - 1)});
        }
        if (end < edge) {
            part.neighbours.push_back({rank + strides.at(a), layer(owned, axis, end - 1), layer(owned, axis, end)});
        }
    }
    return part;
}

kernels::Block with_margin(const kernels::Block& block, int steps) {
    kernels::Block larger = block;
    for (const auto axis : axes) {
        const int begin = std::max(0, block.owned.origin.*axis - steps);
        const int end = std::min(block.edge, block.owned.origin.*axis + block.owned.size.*axis + steps);
        larger.owned.origin.*axis = begin;
        larger.owned.size.*axis = end - begin;
    }
    return larger;
}

}  // namespace gpupath::halo
