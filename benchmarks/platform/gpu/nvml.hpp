#pragma once

#include <set>
#include <string>
#include <vector>

namespace gpupath::gpu {

// The ids of the processes that compute on a GPU, MPS clients included. Empty where NVML does not tell.
std::set<int> compute_processes(const std::string& uuid);
// The GPUs of this node that NVLink joins to this one. Empty where NVML does not tell.
std::vector<std::string> nvlink_peers(const std::string& uuid);

// What holds a GPU's clocks down. Zero where NVML does not tell.
struct ThrottleCounters {
    double power_seconds = 0;  // since the driver was loaded
    double heat_seconds = 0;
    bool hardware = false;  // at this moment
};

ThrottleCounters throttle_counters(const std::string& uuid);

}  // namespace gpupath::gpu
