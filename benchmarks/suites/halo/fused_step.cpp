#include "benchmarks/suites/halo/fused_step.hpp"

#include "benchmarks/harness/team.hpp"
#include "kernels/stencil_fused.hpp"

namespace gpupath::halo {
namespace {

bool is_across_x(const kernels::Block& block, const Neighbour& neighbour) {
    const int x = neighbour.received.origin.x - block.owned.origin.x;
    return x < 0 || x >= block.owned.size.x;
}

kernels::GhostStore into_packed(kernels::GhostStore store, std::byte* face) {
    const kernels::Point size = store.box.size;
    store.to = face;
    store.pitch = size.x;
    store.plane = store.pitch * size.y;
    store.volume = store.plane * size.z;
    return store;
}

}  // namespace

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

// The exchange is never started. Its messages are empty, and only show where each neighbour wants its ghost cells.
FusedStep::FusedStep(Team& team, const Path& path, Fields& fields, const Part& part) : fields_(fields), part_(part) {
    const auto packs = [&](const Neighbour& neighbour, const kernels::Block& reader) {
        return neighbour.rank != team.rank() && is_across_x(part.block, neighbour) &&
               kernels::can_read_packed_ghosts(reader);
    };
    const kernels::Stencil& stencil = part.block.stencil;
    const std::size_t count = part.neighbours.size();
    Messages places;
    for (const int side : {0, 1}) {
        for (std::size_t n = 0; n < count; ++n) {
            const Neighbour& neighbour = part.neighbours[n];
            if (packs(neighbour, part.block)) {
                const std::size_t bytes = neighbour.received.cells() * stencil.fields * stencil.cell_bytes;
                const Buffer& face = packed_[n].at(side) = fields.buffer().kind->allocate(bytes);
                const bool west = neighbour.received.origin.x < part.block.owned.origin.x;
                (west ? loads_.at(side).west : loads_.at(side).east) = face.device;
            }
            places.sends.push_back({neighbour.rank, fields.copy(side).slice(0, 0)});
        }
        for (std::size_t n = count; n-- > 0;) {
            places.receives.push_back({part.neighbours[n].rank, ghosts(side, n).slice(0, 0)});
        }
    }
    neighbours_ = path.make(team, places);

    std::size_t send = 0;
    for (kernels::GhostStores& stores : stores_) {
        for (const Neighbour& neighbour : part.neighbours) {
            std::byte* const target = neighbours_->device_side()->target(send++);
            kernels::GhostStore store = ghost_store(part.block, neighbour, target);
            store.to_self = neighbour.rank == team.rank();
            stores.faces[stores.count++] = packs(neighbour, neighbour.block) ? into_packed(store, target) : store;
        }
    }
}

const Buffer& FusedStep::ghosts(int side, std::size_t neighbour) const {
    return packed_.contains(neighbour) ? packed_.at(neighbour).at(side) : fields_.copy(side);
}

kernels::Faces FusedStep::packed_faces(int side) const {
    kernels::Faces faces;
    for (const auto& [neighbour, copies] : packed_) {
        faces.box[faces.count] = part_.neighbours[neighbour].received;
        faces.packed[faces.count++] = copies.at(side).device;
    }
    return faces;
}

// The next copy's are poison.
void FusedStep::pack_ghosts() {
    for (const int side : {0, 1}) {
        fields_.kernels().pack(fields_.copy(side).device, fields_.block(), packed_faces(side), fields_.handle());
    }
}

void FusedStep::enqueue() {
    const auto [endpoint, handle] = neighbours_->device_side()->launch(fields_.stream(), 1);
    const int side = fields_.side();
    kernels::cuda_fused_step(fields_.next<void>(), fields_.current<void>(), fields_.block(), stores_.at(1 - side),
                             loads_.at(side), endpoint, handle);
    fields_.swap();
}

void FusedStep::unpack_ghosts() {
    fields_.kernels().unpack(fields_.current<void>(), fields_.block(), packed_faces(fields_.side()), fields_.handle());
}

void FusedStep::corrupt_ghost() {
    if (packed_.empty()) {
        fields_.corrupt(part_.neighbours.back().received.origin);
    } else {
        ghosts(fields_.side(), packed_.begin()->first).corrupt(0);
    }
}

}  // namespace gpupath::halo
