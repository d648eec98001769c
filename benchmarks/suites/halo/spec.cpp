#include "benchmarks/suites/halo/spec.hpp"

#include <fmt/format.h>

#include <cmath>

namespace gpupath::halo {
namespace {

Calls calls_of(const std::string& name) {
    if (name == "nonblocking") {
        return Calls::nonblocking;
    }
    return name == "persistent" ? Calls::persistent : Calls::neighbour;
}

int least_cells(Spec spec, int ranks) {
    while (!spec.grid(ranks)) {
        ++spec.cells;
    }
    return spec.cells;
}

}  // namespace

Spec::Spec(const Params& params)
    : memory(memory_kind(params.word("memory"))),
      stencil{.dimensions = params.integer("dimensions"),
              .box = params.word("stencil") == "box",
              .width = params.integer("width"),
              .fields = params.integer("fields"),
              .cell_bytes = params.word("type") == "float64" ? 8 : 4,
              .periodic = params.word("periodic") == "on"},
      method{.datatypes = params.word("pack") == "datatype",
             .tuning = {.calls = calls_of(params.word("calls")), .chunk = params.size("chunk")}},
      overlap(params.word("overlap") == "on"),
      weak(params.word("scaling") == "weak"),
      cells(params.integer("cells")) {}

std::optional<std::array<int, 3>> Spec::grid(int ranks) const {
    return process_grid(ranks, weak && cells >= stencil.width ? stencil.width * ranks : cells, stencil);
}

Part Spec::part(int ranks, int rank) const {
    const auto found = grid(ranks);
    const auto [x, y, z] = found ? *found : throw std::logic_error("the grid cannot be split");
    const kernels::Point size =
        weak ? kernels::Point{cells * x, cells * y, cells * z} : kernels::Point{cells, cells, cells};
    return part_of({x, y, z}, size, rank, stencil);
}

std::vector<Axis> axes() {
    return {path_axis(),
            {.name = "pack",
             .help = "How faces become messages",
             .defaults = "kernel",
             .choices = {"kernel", "datatype"},
             .usual = "kernel"},
            {.name = "calls",
             .help = "Which MPI calls the direct path makes",
             .defaults = "nonblocking",
             .choices = {"nonblocking", "persistent", "neighbour"},
             .usual = "nonblocking"},
            {.name = "overlap",
             .help = "Whether the interior is computed during the exchange",
             .defaults = "off",
             .choices = {"off", "on"},
             .usual = "off"},
            {"memory", "Where the grid is; the CPU works on host memory", "device,pageable", names_in(memory_kinds())},
            {.name = "dimensions", .help = "Of the grid", .defaults = "3", .min = 2, .max = 3, .usual = "3"},
            {.name = "stencil",
             .help = "A box also needs edges and corners",
             .defaults = "star",
             .choices = {"star", "box"},
             .usual = "star"},
            {.name = "width",
             .help = "The stencil's reach, and so the halo's",
             .defaults = "1",
             .min = 1,
             .max = kernels::widest_stencil,
             .usual = "1"},
            {.name = "fields",
             .help = "Arrays that share each message",
             .defaults = "1",
             .min = 1,
             .max = 64,
             .usual = "1"},
            {.name = "type",
             .help = "The cells",
             .defaults = "float64",
             .choices = {"float64", "float32"},
             .usual = "float64"},
            {.name = "periodic",
             .help = "Whether the grid wraps around",
             .defaults = "off",
             .choices = {"off", "on"},
             .usual = "off"},
            {.name = "scaling",
             .help = "Whether --cells is the whole grid's or each rank's",
             .defaults = "strong",
             .choices = {"strong", "weak"},
             .usual = "strong"},
            chunk_axis(),
            {.name = "cells", .help = "Cells along an edge", .defaults = "32:256", .min = 1, .max = 32768}};
}

std::string normalise(Params& params, int ranks) {
    if (!path_of(params).chunked) {
        params.set("chunk", 0);
    }
    const Spec spec(params);
    const bool plain = !spec.method.datatypes && spec.method.tuning.calls == Calls::nonblocking;
    const bool direct = path_of(params).passes_to_mpi;
    if (!direct && !plain) {
        return "datatypes, persistent requests and collectives are MPI's, so they need --path direct";
    }
    if (!spec.exchanges(ranks) && !(direct && plain && !spec.overlap)) {
        return "one rank has no neighbour to exchange with; start at least two, or add --periodic on";
    }
    if (!spec.grid(ranks)) {
        return fmt::format(
            "{} ranks cannot each have a block of so small a grid, at least as thick as its halo; --cells starts at {}",
            ranks, least_cells(spec, ranks));
    }
    return chunk_problem(params);
}

Footprint footprint(const Params& params, int ranks, int rank) {
    const Spec spec(params);
    const Part part = spec.part(ranks, rank);
    double faces = 0;
    for (const Neighbour& neighbour : part.neighbours) {
        faces += 2.0 * spec.stencil.cell_bytes * spec.stencil.fields * static_cast<double>(neighbour.sent.cells());
    }
    const auto fields =
        static_cast<double>(part.block.bytes() + with_margin(part.block, most_steps_of(spec.stencil)).bytes());
    return spec.memory.footprint(2 * fields + faces) += path_of(params).footprint(spec.memory, faces);
}

double cost(const Params& params) {
    // On the GPU, MPI's packing takes far longer than the stencil, and grows with the faces.
    const Spec spec(params);
    return std::pow(spec.cells, spec.stencil.dimensions - (spec.method.datatypes && spec.memory.on_device ? 1 : 0));
}

}  // namespace gpupath::halo
