#include "benchmarks/memory/buffer.hpp"
#include "benchmarks/platform/gpu/runtime.hpp"

namespace gpupath {
namespace {

Buffer make(std::size_t bytes) {
    const gpu::Memory memory = gpu::runtime().allocate_device(bytes);
    return {.device = memory.get(), .owner = memory};
}

}  // namespace

extern const MemoryKind device_memory{.name = "device",
                                      .on_device = true,
                                      .needs_gpu = true,
                                      .cpu_access = false,
                                      .kernel_access = true,
                                      .dma_access = true,
                                      .ipc_shareable = true,
                                      .make = make};

}  // namespace gpupath
