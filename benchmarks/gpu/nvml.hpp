#pragma once

#include <set>
#include <string>

namespace gpupath::gpu {

// The ids of the processes that compute on a GPU, MPS clients included. Empty where NVML does not tell.
std::set<int> compute_processes(const std::string& uuid);

}  // namespace gpupath::gpu
