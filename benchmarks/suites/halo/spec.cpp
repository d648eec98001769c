#include "benchmarks/suites/halo/spec.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "benchmarks/base/wording.hpp"

namespace gpupath::halo {
namespace {

Calls calls_of(const std::string& name) {
    if (name == "nonblocking") {
        return Calls::nonblocking;
    }
    return name == "persistent" ? Calls::persistent : Calls::neighbour;
}

Overlap overlap_of(const std::string& name) {
    if (name == "off") {
        return Overlap::off;
    }
    return name == "on" ? Overlap::on : Overlap::fused;
}

kernels::Extent cells_of(const Params& params) {
    std::vector<int> lengths = lengths_of(params.at("cells"));
    lengths.resize(params.size("dimensions"), lengths[0]);
    lengths.resize(3, 1);
    return kernels::Point{lengths[0], lengths[1], lengths[2]};
}

std::optional<std::array<int, 3>> grid_of(const Params& params) {
    if (params.word("grid") == "auto") {
        return std::nullopt;
    }
    std::vector<int> lengths = lengths_of(params.at("grid"));
    lengths.resize(3, 1);
    return std::array{lengths[0], lengths[1], lengths[2]};
}

// Also gives a cube its edge as a number, so that it is one case however it was written.
std::string normalise_shapes(Params& params, int ranks) {
    for (const char* axis : {"cells", "grid"}) {
        const auto* word = std::get_if<std::string>(&params.at(axis));
        const std::size_t count = word == nullptr || *word == "auto" ? 0 : lengths_of(*word).size();
        if (count != 0 && count != params.size("dimensions")) {
            return fmt::format("--{} {} has {} numbers, so it needs --dimensions {}", axis, *word, count, count);
        }
    }
    if (const std::vector<int> lengths = lengths_of(params.at("cells"));
        std::ranges::count(lengths, lengths[0]) == std::ssize(lengths)) {
        params.set("cells", lengths[0]);
    }
    const auto [x, y, z] = grid_of(params).value_or(std::array{ranks, 1, 1});
    const std::int64_t needed = std::int64_t{x} * y * z;
    return needed == ranks ? ""
                           : fmt::format("--grid {} needs {}, and the job has {}", params.word("grid"),
                                         counted(needed, "rank"), ranks);
}

std::string too_thin(Spec spec, int ranks) {
    const std::string problem =
        fmt::format("{} ranks cannot each have a block of so small a grid, at least as thick as its halo", ranks);
    if (spec.cells.x != spec.cells.y || (spec.stencil.dimensions == 3 && spec.cells.x != spec.cells.z)) {
        return problem + "; choose more --cells, or another --grid";
    }
    while (!spec.grid(ranks)) {
        spec.cells = spec.cells.x + 1;
    }
    return fmt::format("{}; --cells starts at {}", problem, spec.cells.x);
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
      overlap(overlap_of(params.word("overlap"))),
      weak(params.word("scaling") == "weak"),
      cells(cells_of(params)),
      chosen_grid(grid_of(params)) {}

kernels::Extent Spec::whole(std::array<int, 3> ranks) const {
    return weak ? kernels::Point{cells.x * ranks[0], cells.y * ranks[1], cells.z * ranks[2]} : kernels::Point(cells);
}

std::optional<std::array<int, 3>> Spec::grid(int ranks) const {
    if (chosen_grid) {
        return fits(*chosen_grid, whole(*chosen_grid), stencil) ? chosen_grid : std::nullopt;
    }
    return process_grid(ranks, cells, stencil, weak);
}

Part Spec::part(int ranks, int rank) const {
    const auto found = grid(ranks);
    if (!found) {
        throw std::logic_error("the grid cannot be split");
    }
    return part_of(*found, whole(*found), rank, stencil);
}

double face_bytes(const Part& part) {
    double cells = 0;
    for (const Neighbour& neighbour : part.neighbours) {
        cells += static_cast<double>(neighbour.sent.cells());
    }
    return 2 * cells * part.block.stencil.cell_bytes * part.block.stencil.fields;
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
             .help = "Whether the interior is computed during the exchange, or the stencil makes the exchange itself",
             .defaults = "off",
             .choices = {"off", "on", "fused"},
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
            {.name = "grid",
             .help = "Ranks along each axis",
             .defaults = "auto",
             .choices = {"auto"},
             .max = 32768,
             .kind = Axis::Kind::shape,
             .usual = "auto"},
            {.name = "cells",
             .help = "Cells along every edge, or along each",
             .defaults = "32:256",
             .max = 32768,
             .kind = Axis::Kind::shape}};
}

std::string normalise(Params& params, int ranks) {
    if (!path_of(params).chunked) {
        params.set("chunk", 0);
    }
    if (std::string problem = normalise_shapes(params, ranks); !problem.empty()) {
        return problem;
    }
    const Spec spec(params);
    const bool plain = !spec.method.datatypes && spec.method.tuning.calls == Calls::nonblocking;
    const bool direct = path_of(params).passes_to_mpi;
    if (!direct && !plain) {
        return "datatypes, persistent requests and collectives are MPI's, so they need --path direct";
    }
    if (spec.overlap == Overlap::fused && !path_of(params).maps_peers) {
        return "a fused stencil stores into its neighbours' memory, so it needs --path kernel";
    }
    if (!spec.exchanges(ranks) && !(direct && plain && spec.overlap == Overlap::off)) {
        return "one rank has no neighbour to exchange with; start at least two, or add --periodic on";
    }
    return spec.grid(ranks) ? chunk_problem(params) : too_thin(spec, ranks);
}

Footprint footprint(const Params& params, int ranks, int rank) {
    const Spec spec(params);
    const Part part = spec.part(ranks, rank);
    const double faces = face_bytes(part);
    const auto fields =
        static_cast<double>(part.block.bytes() + with_margin(part.block, most_steps_of(spec.stencil)).bytes());
    // Copies and packed faces that the neighbours have mapped stay until the case ends, beside the stencil alone's.
    const double mapped = spec.overlap == Overlap::fused ? static_cast<double>(part.block.bytes()) + faces / 2 : 0;
    return spec.memory.footprint(2 * (fields + mapped) + faces) += path_of(params).footprint(spec.memory, faces);
}

double cost(const Params& params) {
    // On the GPU, MPI's packing takes far longer than the stencil, and grows with the faces.
    const Spec spec(params);
    const auto cells = static_cast<double>(kernels::Box{{}, spec.cells}.cells());
    return spec.method.datatypes && spec.memory.on_device ? std::pow(cells, 1 - 1.0 / spec.stencil.dimensions) : cells;
}

}  // namespace gpupath::halo
