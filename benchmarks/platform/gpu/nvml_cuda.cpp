#include <nvml.h>

#include <array>

#include "benchmarks/platform/gpu/nvml.hpp"
#include "benchmarks/platform/library.hpp"

// CUDA 13 deprecates the two calls for throttling, but the first drivers for CUDA 12 lack their successors.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace gpupath::gpu {
namespace {

const Library& nvml() {
    static const Library library("libnvidia-ml.so.1");
    return library;
}

// False also where the driver has no such function.
template <class Signature, class... Arguments>
bool call(const char* name, Arguments... arguments) try {
    static const bool ready = GPUPATH_FUNCTION(nvml(), nvmlInit_v2)() == NVML_SUCCESS;
    return ready && nvml().function<Signature>(name)(arguments...) == NVML_SUCCESS;
} catch (const std::runtime_error&) {
    return false;
}

#define NVML_CALL(name, ...) call<decltype(name)>(GPUPATH_QUOTED(name), __VA_ARGS__)

nvmlDevice_t device_of(const std::string& uuid) {
    nvmlDevice_t device = nullptr;
    return NVML_CALL(nvmlDeviceGetHandleByUUID, uuid.c_str(), &device) ? device : nullptr;
}

}  // namespace

std::set<int> compute_processes(const std::string& uuid) {
    // In the header of CUDA 12.2.0, nvmlProcessInfo_t has a member that other drivers do not write.
    std::vector<nvmlProcessInfo_v2_t> processes(256);
    auto* const list = reinterpret_cast<nvmlProcessInfo_t*>(processes.data());
    nvmlDevice_t device = device_of(uuid);
    std::set<int> pids;
    for (const bool under_mps : {false, true}) {
        auto count = static_cast<unsigned>(processes.size());
        if (under_mps ? NVML_CALL(nvmlDeviceGetMPSComputeRunningProcesses_v3, device, &count, list)
                      : NVML_CALL(nvmlDeviceGetComputeRunningProcesses_v3, device, &count, list)) {
            for (unsigned i = 0; i < count; ++i) {
                pids.insert(static_cast<int>(processes[i].pid));
            }
        }
    }
    return pids;
}

std::vector<std::string> nvlink_peers(const std::string& uuid) {
    nvmlDevice_t own = device_of(uuid);
    std::vector<std::string> peers;
    unsigned count = 0;
    NVML_CALL(nvmlDeviceGetCount_v2, &count);
    for (unsigned index = 0; index < count; ++index) {
        nvmlDevice_t other = nullptr;
        nvmlGpuP2PStatus_t status = NVML_P2P_STATUS_UNKNOWN;
        std::array<char, NVML_DEVICE_UUID_V2_BUFFER_SIZE> name{};
        if (NVML_CALL(nvmlDeviceGetHandleByIndex_v2, index, &other) && other != own &&
            NVML_CALL(nvmlDeviceGetP2PStatus, own, other, NVML_P2P_CAPS_INDEX_NVLINK, &status) &&
            status == NVML_P2P_STATUS_OK &&
            NVML_CALL(nvmlDeviceGetUUID, other, name.data(), static_cast<unsigned>(name.size()))) {
            peers.emplace_back(name.data());
        }
    }
    return peers;
}

ThrottleCounters throttle_counters(const std::string& uuid) {
    constexpr unsigned long long by_hardware = nvmlClocksThrottleReasonHwSlowdown |
                                               nvmlClocksThrottleReasonHwThermalSlowdown |
                                               nvmlClocksThrottleReasonHwPowerBrakeSlowdown;
    nvmlDevice_t device = device_of(uuid);
    const auto seconds = [&](nvmlPerfPolicyType_t policy) {
        nvmlViolationTime_t time{};
        NVML_CALL(nvmlDeviceGetViolationStatus, device, policy, &time);
        return 1e-9 * static_cast<double>(time.violationTime);
    };
    unsigned long long reasons = 0;
    NVML_CALL(nvmlDeviceGetCurrentClocksThrottleReasons, device, &reasons);
    return {.power_seconds = seconds(NVML_PERF_POLICY_POWER),
            .heat_seconds = seconds(NVML_PERF_POLICY_THERMAL),
            .hardware = (reasons & by_hardware) != 0};
}

}  // namespace gpupath::gpu
