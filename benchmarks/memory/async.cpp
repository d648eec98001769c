// Stream-ordered device memory. cudaIpcGetMemHandle refuses it, so some MPIs pass it through the host.
#include "benchmarks/memory/buffer.hpp"
#include "benchmarks/platform/gpu/runtime.hpp"

namespace gpupath {
namespace {

Buffer make(std::size_t bytes) {
    const gpu::Memory memory = gpu::runtime().allocate_async(bytes);
    return {.device = memory.get(), .owner = memory};
}

}  // namespace

extern const MemoryKind async_memory{.name = "async", .on_device = true, .needs_gpu = true, .make = make};

}  // namespace gpupath
