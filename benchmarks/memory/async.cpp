// Stream-ordered device memory. cudaIpcGetMemHandle refuses it, so some MPIs pass it through the host.
#include "benchmarks/harness/case.hpp"
#include "benchmarks/memory/buffer.hpp"
#include "benchmarks/platform/gpu/runtime.hpp"
#include "benchmarks/platform/mpi_setup.hpp"

namespace gpupath {
namespace {

Buffer make(std::size_t bytes) {
    const gpu::Memory memory = gpu::runtime().allocate_async(bytes);
    return {.device = memory.get(), .owner = memory};
}

MaybeSkip mpi_problem() { return known_fault("ASYNC"); }

void prepare(Case& c) {
    if (const auto& gpu = c.world().ranks[c.rank()].gpu; gpu && !gpu->memory_pools) {
        throw Skip(SkipCode::unsupported, "this GPU or its driver has no stream-ordered allocator",
                   "use device memory");
    }
}

}  // namespace

extern const MemoryKind async_memory{.name = "async",
                                     .on_device = true,
                                     .needs_gpu = true,
                                     .cpu_access = false,
                                     .kernel_access = true,
                                     .dma_access = true,
                                     // UCX calls it managed memory where it cannot share it.
                                     .other_ucx_type = "cuda-managed",
                                     .make = make,
                                     .prepare = prepare,
                                     .mpi_problem = mpi_problem};

}  // namespace gpupath
