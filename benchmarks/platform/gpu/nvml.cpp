#include "benchmarks/platform/gpu/nvml.hpp"

#include <array>

#include "benchmarks/platform/library.hpp"

namespace gpupath::gpu {
namespace {

// nvmlProcessInfo_t. NVML comes with the driver, and many toolkit installations lack its header.
struct ProcessInfo {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gpu_instance;
    unsigned compute_instance;
};

const Library& nvml() {
    static const Library library("libnvidia-ml.so.1");
    return library;
}

template <class... Arguments>
bool tells(const char* name, Arguments... arguments) try {
    static const bool ready = nvml().function<int()>("nvmlInit_v2")() == 0;
    return ready && nvml().function<int(Arguments...)>(name)(arguments...) == 0;
} catch (const std::runtime_error&) {
    return false;
}

void* device_of(const std::string& uuid) {
    void* device = nullptr;
    return tells("nvmlDeviceGetHandleByUUID", uuid.c_str(), &device) ? device : nullptr;
}

}  // namespace

std::set<int> compute_processes(const std::string& uuid) {
    std::set<int> pids;
    for (const char* query :
         {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetMPSComputeRunningProcesses_v3"}) {
        std::vector<ProcessInfo> processes(256);
        auto count = static_cast<unsigned>(processes.size());
        if (tells(query, device_of(uuid), &count, processes.data())) {
            for (unsigned i = 0; i < count; ++i) {
                pids.insert(static_cast<int>(processes[i].pid));
            }
        }
    }
    return pids;
}

std::vector<std::string> nvlink_peers(const std::string& uuid) {
    constexpr int over_nvlink = 2;  // NVML_P2P_CAPS_INDEX_NVLINK
    void* const own = device_of(uuid);
    std::vector<std::string> peers;
    unsigned count = 0;
    tells("nvmlDeviceGetCount_v2", &count);
    for (unsigned index = 0; index < count; ++index) {
        void* other = nullptr;
        int status = -1;
        std::array<char, 96> name{};
        if (tells("nvmlDeviceGetHandleByIndex_v2", index, &other) && other != own &&
            tells("nvmlDeviceGetP2PStatus", own, other, over_nvlink, &status) && status == 0 &&
            tells("nvmlDeviceGetUUID", other, name.data(), static_cast<unsigned>(name.size()))) {
            peers.emplace_back(name.data());
        }
    }
    return peers;
}

ThrottleCounters throttle_counters(const std::string& uuid) {
    // The hardware's slowdown, for heat, and by the power brake.
    constexpr unsigned long long by_hardware = 0x8 | 0x40 | 0x80;
    void* const device = device_of(uuid);
    const auto seconds = [&](int policy) {
        std::array<unsigned long long, 2> reference_and_violation{};
        tells("nvmlDeviceGetViolationStatus", device, policy, reference_and_violation.data());
        return 1e-9 * static_cast<double>(reference_and_violation[1]);
    };
    unsigned long long reasons = 0;
    tells("nvmlDeviceGetCurrentClocksThrottleReasons", device, &reasons);
    return {.power_seconds = seconds(0), .heat_seconds = seconds(1), .hardware = (reasons & by_hardware) != 0};
}

}  // namespace gpupath::gpu
