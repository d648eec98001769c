// Page-locked host memory, which copy engines and kernels reach across PCIe.
#include "benchmarks/memory/buffer.hpp"
#include "benchmarks/platform/gpu/runtime.hpp"

namespace gpupath {
namespace {

Buffer make(std::size_t bytes) {
    const gpu::Memory memory = gpu::runtime().allocate_pinned(bytes);
    // With unified addressing one pointer serves both sides.
    return {.host = memory.get(), .device = memory.get(), .owner = memory};
}

}  // namespace

extern const MemoryKind pinned_memory{.name = "pinned",
                                      .on_device = false,
                                      .needs_gpu = true,
                                      .cpu_access = true,
                                      .kernel_access = true,
                                      .dma_access = true,
                                      .make = make};

}  // namespace gpupath
