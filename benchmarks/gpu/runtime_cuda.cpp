#include <cuda_runtime_api.h>
#include <fmt/format.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cstdlib>
#include <stdexcept>

#include "benchmarks/gpu/runtime.hpp"

namespace gpupath::gpu {
namespace {

void check(cudaError_t status, const char* call, int line) {
    if (status != cudaSuccess) {
        cudaGetLastError();  // or the next kernel launch would be blamed for it
        throw std::runtime_error(fmt::format("{}: {} (runtime_cuda.cpp:{})", call, cudaGetErrorString(status), line));
    }
}

#define CUDA_CALL(function, ...) check(function(__VA_ARGS__), #function, __LINE__)

std::string dotted(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

Device describe(int index) {
    cudaDeviceProp properties{};
    CUDA_CALL(cudaGetDeviceProperties, &properties, index);
    return {.index = index,
            .uuid = format_uuid(reinterpret_cast<const unsigned char*>(properties.uuid.bytes)),
            .name = properties.name,
            .bus = fmt::format("{:04x}:{:02x}:{:02x}.0", properties.pciDomainID, properties.pciBusID,
                               properties.pciDeviceID),
            .memory_bytes = properties.totalGlobalMem};
}

std::string explain(cudaError_t status, int driver) {
    if (driver == 0 || status == cudaErrorStubLibrary) {
        return "no GPU: this node has no NVIDIA driver; run on a GPU node";
    }
    if (status == cudaErrorInsufficientDriver) {
        return fmt::format(
            "no GPU: the driver supports CUDA {} and this build needs {}; update the driver, or "
            "rebuild with an older toolkit",
            dotted(driver), toolkit_version());
    }
    if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES"); visible != nullptr) {
        return fmt::format("no GPU: none is visible with CUDA_VISIBLE_DEVICES='{}'; unset it or name a GPU", visible);
    }
    return fmt::format("no GPU: {}; ask the scheduler for one, or check nvidia-smi", cudaGetErrorString(status));
}

class Cuda final : public Runtime {
  public:
    void select(int index) override {
        CUDA_CALL(cudaSetDevice, index);
        CUDA_CALL(cudaFree, nullptr);
    }

    void destroy_context() override { check(cudaDeviceReset(), "cudaDeviceReset", __LINE__); }

    std::string current_uuid() override { return describe(current()).uuid; }

    std::size_t free_bytes() override {
        std::size_t free = 0;
        std::size_t total = 0;
        CUDA_CALL(cudaMemGetInfo, &free, &total);
        return free;
    }

    bool under_mps() override {
        // cudaDevAttrMpsEnabled, which toolkits and drivers before 12.3 lack.
        const auto attribute = static_cast<cudaDeviceAttr>(133);
        int enabled = 0;
        cudaDeviceGetAttribute(&enabled, attribute, current());
        cudaGetLastError();
        return enabled != 0;
    }

    Memory allocate_device(std::size_t bytes) override {
        void* memory = nullptr;
        CUDA_CALL(cudaMalloc, &memory, bytes);
        return {static_cast<std::byte*>(memory), cudaFree};
    }

    Memory allocate_pinned(std::size_t bytes) override {
        void* memory = nullptr;
        CUDA_CALL(cudaHostAlloc, &memory, bytes, cudaHostAllocMapped);
        return {static_cast<std::byte*>(memory), cudaFreeHost};
    }

    Memory import_memory(int descriptor, std::size_t bytes) override {
        cudaExternalMemoryHandleDesc handle{};
        handle.type = cudaExternalMemoryHandleTypeOpaqueFd;
        handle.handle.fd = descriptor;
        handle.size = bytes;
        cudaExternalMemory_t imported = nullptr;
        if (const cudaError_t status = cudaImportExternalMemory(&imported, &handle); status != cudaSuccess) {
            close(descriptor);
            check(status, "cudaImportExternalMemory", __LINE__);
        }
        const std::shared_ptr<CUexternalMemory_st> owner(imported, cudaDestroyExternalMemory);

        cudaExternalMemoryBufferDesc whole{};
        whole.size = bytes;
        void* memory = nullptr;
        CUDA_CALL(cudaExternalMemoryGetMappedBuffer, &memory, imported, &whole);
        return {static_cast<std::byte*>(memory), [owner](std::byte* mapped) { cudaFree(mapped); }};
    }

    OwnedStream create_stream() override {
        cudaStream_t stream = nullptr;
        CUDA_CALL(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
        return {stream, cudaStreamDestroy};
    }

    OwnedEvent create_event() override {
        cudaEvent_t event = nullptr;
        CUDA_CALL(cudaEventCreateWithFlags, &event, cudaEventDisableTiming);
        return {event, cudaEventDestroy};
    }

    void copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream) override {
        CUDA_CALL(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, stream);
    }

    void set(void* to, std::byte value, std::size_t bytes, cudaStream_t stream) override {
        CUDA_CALL(cudaMemsetAsync, to, static_cast<int>(value), bytes, stream);
    }

    void record(cudaEvent_t event, cudaStream_t stream) override { CUDA_CALL(cudaEventRecord, event, stream); }
    void follow(cudaStream_t stream, cudaEvent_t event) override { CUDA_CALL(cudaStreamWaitEvent, stream, event, 0); }
    void wait(cudaStream_t stream) override { CUDA_CALL(cudaStreamSynchronize, stream); }
    void wait(cudaEvent_t event) override { CUDA_CALL(cudaEventSynchronize, event); }

  private:
    static int current() {
        int index = 0;
        CUDA_CALL(cudaGetDevice, &index);
        return index;
    }
};

}  // namespace

std::string toolkit_version() { return dotted(CUDART_VERSION); }

Inventory discover() {
    Inventory inventory;
    inventory.runtime_version = toolkit_version();
    int driver = 0;
    cudaDriverGetVersion(&driver);
    inventory.driver_version = driver == 0 ? "" : dotted(driver);

    int count = 0;
    if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess || count == 0) {
        inventory.problem = explain(status == cudaSuccess ? cudaErrorNoDevice : status, driver);
        return inventory;
    }
    try {
        for (int index = 0; index < count; ++index) {
            inventory.devices.push_back(describe(index));
        }
    } catch (const std::runtime_error& error) {
        inventory.devices.clear();
        inventory.problem = fmt::format("no GPU: {}; check nvidia-smi", error.what());
    }
    return inventory;
}

Runtime& runtime() {
    static Cuda cuda;
    return cuda;
}

void push_range(const char* name) { nvtxRangePushA(name); }
void pop_range() { nvtxRangePop(); }

}  // namespace gpupath::gpu
