// Checks for known mistakes in how MPI is set up or launched. Each gives the cause and the cure, or is empty if all is
// well.
#pragma once

#include <cstdint>
#include <string>

#include "benchmarks/base/errors.hpp"

namespace gpupath {

// GPUPATH_TRY_ANYWAY=1: run what is expected to crash, as gpupath doctor does.
bool trying_anyway();
// GPUPATH_SKIP_<operation>: what gpupath doctor saw crash.
MaybeSkip known_fault(const std::string& operation);

enum class MpiUse : std::uint8_t { send, datatype, collective };

// Why a device pointer cannot go to MPI for this use.
MaybeSkip device_pointer_problem(MpiUse use);
// Why UCX takes no CUDA memory, given the value of UCX_TLS.
SkipReason ucx_without_cuda(const std::string& transports);

// Detects settings with which UCX cannot start. It runs before MPI_Init, which would abort without naming the setting.
std::string ucx_start_problem();
// Detects that UCX was asked for and another PML is in use.
std::string pml_problem();

// Detects that the launcher started several processes, each as rank 0 of its own MPI_COMM_WORLD.
std::string launcher_problem(int ranks, int ranks_needed);
// The same as a warning, where a batch script may have started a single process on purpose.
std::string launcher_warning(int ranks);

// Detects a limit on locked memory so low that RDMA will fail or be slow.
std::string memlock_problem(double lockable_bytes, bool may_use_rdma);

}  // namespace gpupath
