// Ordinary host memory, aligned to a page as OSU's is.
#include <cstdlib>
#include <stdexcept>

#include "benchmarks/base/units.hpp"
#include "benchmarks/memory/buffer.hpp"

namespace gpupath {
namespace {

Buffer make(std::size_t bytes) {
    constexpr std::size_t page = 4096;
    void* memory = std::aligned_alloc(page, round_up(bytes, page));
    if (memory == nullptr) {
        throw std::runtime_error("cannot allocate " + format_bytes(static_cast<double>(bytes)) + " of host memory");
    }
    return {.host = static_cast<std::byte*>(memory), .owner = {memory, std::free}};
}

}  // namespace

extern const MemoryKind pageable_memory{.name = "pageable",
                                        .on_device = false,
                                        .needs_gpu = false,
                                        .cpu_access = true,
                                        .kernel_access = false,
                                        .dma_access = false,
                                        .make = make};

}  // namespace gpupath
