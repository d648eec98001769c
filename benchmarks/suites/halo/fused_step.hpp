#pragma once

#include <array>
#include <map>
#include <memory>

#include "benchmarks/comm/exchange.hpp"
#include "benchmarks/suites/halo/fields.hpp"

namespace gpupath::halo {

// A step whose stencil stores its faces into the neighbours' ghost cells itself. It needs the current copy's ghost
// cells, and leaves those of the next.
//
// Ghost cells across x lie a row apart, and storing them into another process can take as long as the stencil. So where
// the stencil can read them packed, each copy keeps those from other ranks in a buffer beside it.
class FusedStep {
  public:
    // The path `maps_peers`, and all neighbours are on this node.
    FusedStep(Team& team, const Path& path, Fields& fields, const Part& part);

    // Before the first step, once the fields are initialised and the current copy has its ghost cells.
    void pack_ghosts();
    void enqueue();
    // After the last, so that the current copy has all its ghost cells.
    void unpack_ghosts();
    // For --inject corrupt.
    void corrupt_ghost();

  private:
    // The ghost cells from that neighbour in that copy, if they are packed. Else the whole copy.
    [[nodiscard]] const Buffer& ghosts(int side, std::size_t neighbour) const;
    [[nodiscard]] kernels::Faces packed_faces(int side) const;

    Fields& fields_;
    const Part& part_;
    std::map<std::size_t, std::array<Buffer, 2>> packed_;  // by neighbour and copy
    std::array<kernels::PackedGhosts, 2> loads_;           // by the copy that is read
    std::array<kernels::GhostStores, 2> stores_;           // by the copy that is written
    std::unique_ptr<Exchange> neighbours_;
};

// `their_field` is the start of the neighbour's copy.
kernels::GhostStore ghost_store(const kernels::Block& block, const Neighbour& neighbour, std::byte* their_field);

}  // namespace gpupath::halo
