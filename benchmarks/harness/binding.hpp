// Binds each rank to a GPU, and gathers where all ranks run.
#pragma once

#include "benchmarks/harness/team.hpp"
#include "benchmarks/machine/world.hpp"

namespace gpupath {

// A rank takes GPU number (node-local rank modulo the number that it sees). Collective.
World bind_and_gather(Team& team);
// The same choice before MPI_Init, where the launcher allows it: some MPIs pick their network card by it.
void bind_before_mpi();

}  // namespace gpupath
