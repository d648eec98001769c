// Known mistakes in how MPI is set up or launched. Each function gives the cause and the cure, or nothing.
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

// Before MPI_Init, which would stop without saying which setting is at fault.
std::string ucx_start_problem();
// That UCX was asked for and another PML is in use.
std::string pml_problem();

// That the launcher started several processes, and each is alone in a world of its own.
std::string launcher_problem(int ranks, int ranks_needed);
// That this may be so, where a batch script may as well have started one process on purpose.
std::string launcher_warning(int ranks);

// That so little memory may be locked that RDMA will fail or crawl.
std::string memlock_problem(double lockable_bytes, bool may_use_rdma);

}  // namespace gpupath
