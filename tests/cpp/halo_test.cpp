// Every form of stencil: the decomposition, the CPU's kernels and the shares of overlap.
#include <doctest/doctest.h>

#include <algorithm>
#include <set>

#include "benchmarks/suites/halo/fields.hpp"
#include "benchmarks/suites/halo/fused_step.hpp"
#include "benchmarks/suites/halo/hidden.hpp"
#include "kernels/stencil_fused.hpp"
#include "tests/cpp/stencils.hpp"

using namespace gpupath;
using namespace gpupath::halo;
using kernels::Box;
using kernels::Point;
using kernels::Stencil;

namespace {

std::vector<Point> cells_of(const Box& box) {
    std::vector<Point> cells(box.cells());
    for (std::size_t i = 0; i < cells.size(); ++i) {
        cells[i] = box.cell(i);
    }
    return cells;
}

Point operator+(Point a, Point b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }

// From the definition.
std::vector<Point> offsets_of(const Stencil& stencil) {
    const Point r = stencil.reach();
    std::vector<Point> offsets = cells_of({{-r.x, -r.y, -r.z}, {2 * r.x + 1, 2 * r.y + 1, 2 * r.z + 1}});
    std::erase_if(offsets,
                  [&](Point p) { return !stencil.box && std::ranges::count(std::array{p.x, p.y, p.z}, 0) != 2; });
    return offsets;
}

std::array<int, 3> wrapped(Point p, Point size) {
    return {(p.x + size.x) % size.x, (p.y + size.y) % size.y, (p.z + size.z) % size.z};
}

std::vector<Neighbour> towards(const Part& part, int rank) {
    std::vector<Neighbour> found = part.neighbours;
    std::erase_if(found, [&](const Neighbour& neighbour) { return neighbour.rank != rank; });
    return found;
}

int times_in(const kernels::Boxes& boxes, Point p) {
    return static_cast<int>(
        std::count_if(boxes.box, boxes.box + boxes.count, [&](const Box& box) { return box.contains(p); }));
}

// Calls `visit(grid, edge, rank, stencil)` for many.
template <class Visit>
void for_random_parts(int trials, int largest_edge, Visit visit) {
    Random random;
    while (trials > 0) {
        const Stencil stencil = random_stencil(random);
        const int ranks = random.between(1, 30);
        const int longest = stencil.dimensions == 2 ? 8 * largest_edge : largest_edge;
        const Point edge{random.between(1, longest), random.between(1, longest), random.between(1, longest)};
        if (const auto grid = process_grid(ranks, edge, stencil)) {
            visit(*grid, edge, random.between(0, ranks - 1), stencil);
            --trials;
        }
    }
}

}  // namespace

TEST_CASE("what a rank sends, its neighbour receives in the reverse order") {
    for_random_parts(300, 14, [](std::array<int, 3> grid, Point edge, int rank, const Stencil& stencil) {
        const Part part = part_of(grid, edge, rank, stencil);
        for (const Neighbour& neighbour : part.neighbours) {
            const auto out = towards(part, neighbour.rank);
            const auto in = towards(part_of(grid, edge, neighbour.rank, stencil), rank);
            REQUIRE(out.size() == in.size());
            for (std::size_t i = 0; i < out.size(); ++i) {
                const Box& ghosts = in[in.size() - 1 - i].received;
                REQUIRE(wrapped(out[i].sent.origin, part.block.edge) == wrapped(ghosts.origin, part.block.edge));
                REQUIRE(out[i].sent.cells() == ghosts.cells());
                const kernels::Block theirs = part_of(grid, edge, neighbour.rank, stencil).block;
                REQUIRE(out[i].block.index(out[i].ghosts, 1) == theirs.index(ghosts.origin, 1));
            }
        }
    });
}

// A fused step stores a tile's faces once its own threads are done, so no other thread may have a cell there.
TEST_CASE("a tile holds the cells of its own threads, and the tiles hold each cell once") {
    Random random;
    for (int trial = 0; trial < 60; ++trial) {
        const Stencil stencil = random_stencil(random);
        const Point size{random.between(1, 300), random.between(1, 40), random.between(1, 12)};
        const kernels::Block block = part_of({1, 1, 1}, size, 0, stencil).block;
        Point each{};
        kernels::with_form(stencil, [&]<class F>(F /*form*/) { each = kernels::thread_cells<F>(); });
        const kernels::StepPlan plan = kernels::plan_step({1, {block.owned}}, block, each);
        std::set<std::array<int, 3>> firsts;
        std::size_t cells = 0;
        bool within = true;
        for (unsigned tile = 0; tile < plan.tiles; ++tile) {
            const Box box = kernels::tile_box(plan.boxes[0], each, tile);
            REQUIRE(box.cells() == kernels::tile_threads * Box{{}, each}.cells());
            cells += kernels::intersection(box, block.owned).cells();
            for (unsigned thread = 0; thread < kernels::tile_threads; ++thread) {
                const Point first = kernels::first_cell(plan.boxes[0], each, tile, thread);
                within = within && box.contains(first) && box.contains(first + each + Point{-1, -1, -1});
                firsts.insert({first.x / each.x, first.y / each.y, first.z / each.z});
            }
        }
        REQUIRE(within);
        REQUIRE(firsts.size() == plan.tiles * kernels::tile_threads);
        REQUIRE(cells == block.owned.cells());
    }
}

TEST_CASE("a fused step counts every tile that has a cell of another rank's, and passes over none that has a face") {
    Random random;
    int with_unshared_tiles = 0;
    for (int trial = 0; trial < 400; ++trial) {
        const Stencil stencil = trial % 2 == 0 ? Stencil{.periodic = trial % 4 == 0} : random_stencil(random);
        const std::array grid{random.between(1, 3), random.between(1, 3),
                              stencil.dimensions == 3 ? random.between(1, 3) : 1};
        const auto cells = [&](int ranks, int most) {
            return ranks * random.between(stencil.width, random.between(0, 3) == 0 ? 5 : most);
        };
        const Point edge{cells(grid[0], 600), cells(grid[1], 90), stencil.dimensions == 3 ? cells(grid[2], 30) : 1};
        const int rank = random.between(0, grid[0] * grid[1] * grid[2] - 1);
        const Part part = part_of(grid, edge, rank, stencil);
        const Buffer field = pageable_memory.allocate(part.block.bytes());
        kernels::GhostStores stores;
        for (const Neighbour& neighbour : part.neighbours) {
            stores.faces[stores.count] = ghost_store(part.block, neighbour, field.host);
            stores.faces[stores.count++].to_self = neighbour.rank == rank;
        }
        kernels::FusedPlan plan{};
        Point each{};
        kernels::with_form(stencil, [&]<class F>(F /*form*/) {
            plan = kernels::plan_fused_step<F>(part.block, stores);
            each = kernels::thread_cells<F>();
        });
        std::set<unsigned> tiles;
        unsigned shared = 0;
        bool right = true;
        for (unsigned block = 0; block < plan.step.tiles; ++block) {
            tiles.insert(plan.tile_of_block(block));
            const Box tile = kernels::tile_box(plan.step.boxes[0], each, plan.tile_of_block(block));
            const auto has_part_in = [&](const kernels::GhostStores& all, bool to_self_too) {
                return std::any_of(all.faces, all.faces + all.count, [&](const kernels::GhostStore& face) {
                    return (to_self_too || !face.to_self) && !is_empty(intersection(tile, face.box));
                });
            };
            right = right && encloses(plan.uncopied, tile) != has_part_in(plan.copied, true) &&
                    encloses(plan.unshared, tile) != has_part_in(stores, false);
            shared += encloses(plan.unshared, tile) ? 0 : 1;
        }
        REQUIRE(right);
        REQUIRE(shared == plan.shared_tiles);
        REQUIRE(tiles.size() == plan.step.tiles);
        REQUIRE(*tiles.rbegin() == plan.step.tiles - 1);
        with_unshared_tiles += shared > 0 && shared < plan.step.tiles ? 1 : 0;
    }
    CHECK(with_unshared_tiles > 50);
}

TEST_CASE("the shell has every cell that is sent or that reads a received one, and the interior the rest") {
    for_random_parts(100, 12, [](std::array<int, 3> grid, Point edge, int rank, const Stencil& stencil) {
        const Part part = part_of(grid, edge, rank, stencil);
        const Split parts = split(part.block);
        const auto among = [&](Box Neighbour::* box, Point p) {
            return std::ranges::count_if(part.neighbours, [&](const Neighbour& n) { return (n.*box).contains(p); });
        };
        const std::vector<Point> offsets = offsets_of(stencil);
        bool right = true;
        for (const Point cell : cells_of(part.block.owned)) {
            const int in_shell = times_in(parts.shell, cell);
            right = right && in_shell + times_in(parts.interior, cell) == 1 &&
                    (in_shell == 1 || among(&Neighbour::sent, cell) == 0);
            for (const Point offset : offsets) {
                const Point p = cell + offset;
                if (!part.block.owned.contains(p) && (stencil.periodic || Box{{}, part.block.edge}.contains(p))) {
                    right = right && in_shell == 1 && among(&Neighbour::received, p) == 1;
                }
            }
        }
        REQUIRE(right);
    });
}

TEST_CASE("a step is the mean that the definition gives") {
    for_random_parts(100, 10, [](std::array<int, 3> /*grid*/, Point edge, int /*rank*/, const Stencil& stencil) {
        const kernels::Block block = part_of({1, 1, 1}, edge, 0, stencil).block;
        Fields fields(pageable_memory, with_margin(block, 1));
        fields.initialise(3);
        fields.kernels().step_in({1, {block.owned}}, fields.next<void>(), fields.current<void>(), fields.block(),
                                 nullptr);

        const int last = stencil.fields - 1;
        const std::vector<Point> offsets = offsets_of(stencil);
        for (const Point cell : {block.owned.cell(0), block.owned.cell(block.owned.cells() / 3),
                                 block.owned.cell(block.owned.cells() - 1)}) {
            double sum = 0;
            for (const Point offset : offsets) {
                const auto [x, y, z] = wrapped(cell + offset, block.edge);
                sum += block.initial(stencil.periodic ? Point{x, y, z} : cell + offset, 3, false, last);
            }
            const std::ptrdiff_t i = fields.block().index(cell, last);
            const double found = stencil.cell_bytes == 8 ? fields.next<double>()[i] : fields.next<float>()[i];
            REQUIRE(found == doctest::Approx(sum / static_cast<double>(offsets.size()))
                                 .epsilon(stencil.cell_bytes == 8 ? 1e-13 : 1e-5));
        }
    });
}

TEST_CASE("the hidden share is what overlap saves of the exchange's cost") {
    const auto about = [](double value, double doubt) { return Estimate{value, {value - doubt, value + doubt}}; };
    const auto hidden = [&](double overlapped) {
        return hidden_share(about(overlapped, 1), about(140, 1), about(100, 1)).value_or(Estimate{-1, {}});
    };
    CHECK(hidden(110).value == doctest::Approx(75));
    CHECK(hidden(110).range.low == doctest::Approx(70));
    CHECK(hidden(110).range.high == doctest::Approx(80));
    CHECK(hidden(150).value == 0);
    CHECK(hidden(99).value == 100);
    CHECK(!hidden_share(about(100, 1), about(101, 1), about(100, 1)));
    CHECK(exchange_share(about(125, 0), about(100, 0)).value == doctest::Approx(20));
}
