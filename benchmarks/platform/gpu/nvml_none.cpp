// Takes the place of nvml_cuda.cpp in a build without CUDA, which has no GPU to ask about.
#include "benchmarks/platform/gpu/nvml.hpp"

namespace gpupath::gpu {

std::set<int> compute_processes(const std::string& /*uuid*/) { return {}; }
std::vector<std::string> nvlink_peers(const std::string& /*uuid*/) { return {}; }
ThrottleCounters throttle_counters(const std::string& /*uuid*/) { return {}; }

}  // namespace gpupath::gpu
