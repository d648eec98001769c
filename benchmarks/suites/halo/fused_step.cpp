#include "benchmarks/suites/halo/fused_step.hpp"

#include "benchmarks/harness/team.hpp"

namespace gpupath::halo {

kernels::GhostStore ghost_store(const kernels::Block& block, const Neighbour& neighbour, std::byte* their_field) {
    const kernels::Point own = block.owned.origin;
    const auto& [first, size] = neighbour.sent;
    const kernels::Block& theirs = neighbour.block;
    return {.box = {{first.x - own.x, first.y - own.y, first.z - own.z}, size},
            .to = their_field + theirs.stencil.cell_bytes * theirs.index(neighbour.ghosts),
            .pitch = theirs.pitch(),
            .plane = theirs.plane(),
            .volume = theirs.volume()};
}

// The exchange is never started. Its messages are empty, and only show where each neighbour's two copies are.
FusedStep::FusedStep(Team& team, const Path& path, Fields& fields, const Part& part) : fields_(fields) {
    Messages copies;
    for (const int side : {0, 1}) {
        for (const Neighbour& neighbour : part.neighbours) {
            copies.sends.push_back({neighbour.rank, fields.copy(side).slice(0, 0)});
        }
    }
    copies.receives = copies.sends;
    neighbours_ = path.make(team, copies);

    std::size_t send = 0;
    for (kernels::GhostStores& stores : stores_) {
        for (const Neighbour& neighbour : part.neighbours) {
            kernels::GhostStore& store = stores.faces[stores.count++];
            store = ghost_store(part.block, neighbour, neighbours_->device_side()->target(send++));
            store.to_self = neighbour.rank == team.rank();
        }
    }
}

void FusedStep::enqueue() {
    const auto [endpoint, handle] = neighbours_->device_side()->launch(fields_.stream(), 1);
    kernels::cuda_fused_step(fields_.next<void>(), fields_.current<void>(), fields_.block(),
                             stores_.at(1 - fields_.side()), endpoint, handle);
    fields_.swap();
}

}  // namespace gpupath::halo
