// What a collective call does, whichever path makes it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/reduction.hpp"

namespace gpupath {

enum class Operation : std::uint8_t {
    allreduce,
    reduce,
    broadcast,
    allgather,
    reduce_scatter,
    alltoall,
    gather,
    scatter,
    barrier
};

// Of reduce, broadcast, gather and scatter, as a rank in the group.
inline constexpr int root_rank = 0;

// With n ranks, and blocks of `count` elements:
//
//                    input      output     in place
//   allreduce        1 block    1 block    input is output
//   reduce           1          1 (root)   input is output
//   broadcast        1 (root)   1          input is output
//   allgather        1          n          input is this rank's block of output
//   gather           1          n (root)   input is this rank's block of output
//   reduce_scatter   n          1          output is this rank's block of input
//   scatter          n (root)   1          output is this rank's block of input
//   alltoall         n          n          input is output
//
// These are NCCL's conventions. Every rank has both buffers, also where only the root uses one. A path that
// `calls_mpi` gets MPI's instead: the root's output of a broadcast is always its input, and the output of a
// reduce_scatter in place is the first block.
struct CollectiveCall {
    Operation op = Operation::allreduce;
    kernels::DataType type = kernels::DataType::float32;
    kernels::Reduction reduction = kernels::Reduction::sum;
    std::size_t count = 0;  // elements in a block: at least 1, and 0 for a barrier
    bool in_place = false;
    bool blocking = true;  // for a path that `calls_mpi`

    [[nodiscard]] std::size_t block_bytes() const { return count * kernels::size_of(type); }
    [[nodiscard]] bool reduces() const {
        return op == Operation::allreduce || op == Operation::reduce || op == Operation::reduce_scatter;
    }
    [[nodiscard]] std::size_t input_blocks(int ranks) const {
        return op == Operation::reduce_scatter || op == Operation::scatter || op == Operation::alltoall ? ranks : 1;
    }
    [[nodiscard]] std::size_t output_blocks(int ranks) const {
        return op == Operation::allgather || op == Operation::gather || op == Operation::alltoall ? ranks : 1;
    }
    [[nodiscard]] bool has_input(int rank) const {
        const bool from_root = op == Operation::broadcast || op == Operation::scatter;
        return op != Operation::barrier && (!from_root || rank == root_rank);
    }
    [[nodiscard]] bool has_output(int rank) const {
        const bool to_root = op == Operation::reduce || op == Operation::gather;
        return op != Operation::barrier && (!to_root || rank == root_rank);
    }
};

}  // namespace gpupath
