#include "benchmarks/gpu/nvml.hpp"

#include <vector>

#include "benchmarks/gpu/library.hpp"

namespace gpupath::gpu {
namespace {

// nvmlProcessInfo_t. NVML comes with the driver, and many toolkit installations lack its header.
struct ProcessInfo {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gpu_instance;
    unsigned compute_instance;
};

}  // namespace

std::set<int> compute_processes(const std::string& uuid) try {
    static const Library nvml("libnvidia-ml.so.1");
    static const bool ready = nvml.function<int()>("nvmlInit_v2")() == 0;
    void* device = nullptr;
    if (!ready || nvml.function<int(const char*, void**)>("nvmlDeviceGetHandleByUUID")(uuid.c_str(), &device) != 0) {
        return {};
    }
    std::set<int> pids;
    for (const char* query :
         {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetMPSComputeRunningProcesses_v3"}) {
        std::vector<ProcessInfo> processes(256);
        auto count = static_cast<unsigned>(processes.size());
        if (nvml.function<int(void*, unsigned*, ProcessInfo*)>(query)(device, &count, processes.data()) == 0) {
            for (unsigned i = 0; i < count; ++i) {
                pids.insert(static_cast<int>(processes[i].pid));
            }
        }
    }
    return pids;
} catch (const std::runtime_error&) {
    return {};
}

}  // namespace gpupath::gpu
