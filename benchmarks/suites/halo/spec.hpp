#pragma once

#include "benchmarks/suites/halo/ghosts.hpp"

namespace gpupath::halo {

// One case's axes, in the terms of the code.
struct Spec {
    explicit Spec(const Params& params);

    // Nothing if the grid is too small for that many ranks.
    [[nodiscard]] std::optional<std::array<int, 3>> grid(int ranks) const;
    [[nodiscard]] Part part(int ranks, int rank) const;
    [[nodiscard]] bool exchanges(int ranks) const { return ranks > 1 || stencil.periodic; }

    const MemoryKind& memory;
    kernels::Stencil stencil;
    Method method;
    bool overlap;
    bool weak;
    int cells;
};

std::vector<Axis> axes();
std::string normalise(Params& params, int ranks);
Footprint footprint(const Params& params, int ranks, int rank);
double cost(const Params& params);

}  // namespace gpupath::halo
