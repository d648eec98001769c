// A 3D Jacobi stencil with halo exchange. See docs/halo.md.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "benchmarks/halo/solver.hpp"
#include "benchmarks/harness/case.hpp"
#include "benchmarks/memory/evidence.hpp"

namespace gpupath {
namespace halo {
namespace {

std::array<int, 3> grid_for(const Params& params, int ranks) {
    const auto grid = process_grid(ranks, params.integer("cells"));
    return grid ? *grid : throw std::logic_error("the cube cannot be split");
}

void corrupt_cell(Fields& fields, kernels::Point cell) {
    fields.stream().wait();
    // High in the mantissa, so that rounding in a later step cannot hide it.
    fields.buffer().corrupt(fields.block().index(cell) * sizeof(double) + 5);
}

// Exchanges alone, so that none of the time is spent waiting for a neighbour's stencil.
Measurement exchanges(Solver& solver, Reference& reference, const Part& part) {
    Fields& fields = solver.fields();
    Measurement work;
    work.prepare = [&](const Batch& batch) { fields.initialise(batch.seed); };
    work.timed = [&](const Iteration& iteration) {
        // All but the last move the other copy's poison, so the values that are checked come from the last.
        solver.exchange(iteration.last ? fields.current() : fields.next());
        fields.stream().wait();
    };
    work.check = [&](const Batch& batch) {
        solver.relax();
        return reference.check(fields, batch.seed, 1);
    };
    work.corrupt = [&] { corrupt_cell(fields, part.neighbours.back().received.origin); };
    return work;
}

Measurement steps(Solver& solver, Reference& reference) {
    Fields& fields = solver.fields();
    Measurement work;
    work.prepare = [&](const Batch& batch) { fields.initialise(batch.seed); };
    work.timed = [&](const Iteration& iteration) {
        solver.exchange(fields.current());
        solver.relax();
        if (iteration.ends_sample) {
            fields.stream().wait();
        }
    };
    work.check = [&](const Batch& batch) { return reference.check(fields, batch.seed, batch.iterations); };
    work.corrupt = [&] { corrupt_cell(fields, fields.block().owned.origin); };
    work.least_sample_seconds = 1e-3;
    work.most_iterations = most_steps;
    return work;
}

const Path& path_for(Case& c, const MemoryKind& memory, const Part& part) {
    if (c.ranks() == 1) {
        need_memory(c, {&memory});
        return direct_path;
    }
    std::vector<int> peers(part.neighbours.size());
    std::ranges::transform(part.neighbours, peers.begin(), &Neighbour::rank);
    return need_path(c, memory, memory, peers);
}

void run(Case& c) {
    const MemoryKind& memory = memory_kind(c.params().word("memory"));
    const auto grid = grid_for(c.params(), c.ranks());
    const Part part = part_of(grid, c.params().integer("cells"), c.rank());
    Solver solver(c.team(), path_for(c, memory, part), memory, part);
    Reference reference(memory, part.block);
    c.evidence("grid", fmt::format("{}x{}x{}", grid[0], grid[1], grid[2]));
    c.evidence("computed_on", memory.on_device ? "gpu" : "cpu");

    Measurement stepping = steps(solver, reference);
    if (c.ranks() > 1) {
        Measurement exchanging = exchanges(solver, reference, part);
        exchanging.share_of_budget = stepping.share_of_budget = 0.5;
        c.report("exchange", c.measure(exchanging).whole, microseconds());
    }
    const Timing timing = c.measure(stepping);
    const double cells = std::pow(c.params().integer("cells"), 3);
    c.report("step", timing.whole, microseconds());
    c.report("updates", timing.whole, per_second(cells, "cells/s"));
    // A step has to read and write each cell once, and a copy's rate counts each byte once.
    const Ceiling copies = memory.on_device ? Ceiling{"d2d", 2.0 * c.world().gpus()} : Ceiling{"h2h", 2.0 * c.ranks()};
    c.report("memory_bandwidth", timing.whole, gigabytes_per_second(2 * sizeof(double) * cells, copies));
}

std::string normalise(Params& params, int ranks) {
    if (ranks == 1 && params.word("path") != direct_path.name) {
        return "one rank has no neighbour to use a path; start at least two";
    }
    return process_grid(ranks, params.integer("cells"))
               ? ""
               : fmt::format("{} ranks cannot each have a block of so small a cube", ranks);
}

Footprint footprint(const Params& params, int ranks, int rank) {
    const MemoryKind& memory = memory_kind(params.word("memory"));
    const Part part = part_of(grid_for(params, ranks), params.integer("cells"), rank);
    double faces = 0;
    for (const Neighbour& neighbour : part.neighbours) {
        faces += 2.0 * sizeof(double) * static_cast<double>(neighbour.sent.cells());
    }
    const auto fields = static_cast<double>(part.block.bytes() + with_margin(part.block, most_steps).bytes());
    return memory.footprint(2 * fields + faces) += path_of(params).footprint(memory, faces);
}

}  // namespace
}  // namespace halo

Benchmark halo_benchmark() {
    return {.name = "halo",
            .summary = "A 3D Jacobi stencil with halo exchange, on any number of ranks",
            .axes = {path_axis(),
                     {"pack", "How faces become messages", "kernel", {"kernel"}},
                     {"memory", "Where the grid is; the CPU works on host memory", "device,pageable",
                      names_in(memory_kinds())},
                     {.name = "cells",
                      .help = "Cells along the whole cube's edge",
                      .defaults = "32:256",
                      .min = 1,
                      .max = 32768}},
            .main_metrics = {"exchange", "step", "updates"},
            .normalise = halo::normalise,
            .footprint = halo::footprint,
            .cost = [](const Params& params) { return std::pow(params.integer("cells"), 3); },
            .run = halo::run};
}

}  // namespace gpupath
