// A block of a collective call in MPI's terms.
#pragma once

#include <mpi.h>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/platform/collective_call.hpp"

namespace gpupath {

// Why MPI's own operations cannot reduce the call's type, if they cannot.
MaybeSkip mpi_type_problem(const CollectiveCall& call);
// Why MPI cannot count the call's elements, if it cannot.
MaybeSkip mpi_count_problem(const CollectiveCall& call, int ranks);

class MpiElements {
  public:
    // A type that MPI cannot reduce gets an operation of ours, which reads host memory.
    MpiElements(const CollectiveCall& call, int ranks);
    ~MpiElements();
    MpiElements(const MpiElements&) = delete;
    MpiElements& operator=(const MpiElements&) = delete;

    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Op op = MPI_OP_NULL;
    std::size_t count;

  private:
    bool own_type_ = false;
    bool own_op_ = false;
};

}  // namespace gpupath
