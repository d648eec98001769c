// How a cube of cells is dealt to the ranks.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "kernels/stencil.hpp"

namespace gpupath::halo {

struct Neighbour {
    int rank;
    kernels::Box sent;      // this block's outermost cells on that side
    kernels::Box received;  // the ghost cells beyond them
};

// The ranks along x, y and z with the least surface between blocks. Among equals, x is cut least, since its
// faces are strided. Nothing if every way leaves a rank without cells.
std::optional<std::array<int, 3>> process_grid(int ranks, int edge);

struct Part {
    kernels::Block block;
    std::vector<Neighbour> neighbours;
};

Part part_of(std::array<int, 3> grid, int edge, int rank);

// `block` with all the cells that can influence it within `steps` steps.
kernels::Block with_margin(const kernels::Block& block, int steps);

}  // namespace gpupath::halo
