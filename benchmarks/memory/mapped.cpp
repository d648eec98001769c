#include "benchmarks/memory/mapped.hpp"

#include <fmt/format.h>

#include <array>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/harness/case.hpp"
#include "benchmarks/platform/gpu/stream.hpp"
#include "benchmarks/platform/mpi_info.hpp"
#include "benchmarks/platform/mpi_setup.hpp"
#include "kernels/bytes.hpp"
#include "kernels/host_io.hpp"

namespace gpupath {
namespace {

struct Provider {
    const char* name;
    Mapper (*open)();
};

constexpr std::array providers{Provider{"gdrcopy", open_gdrcopy}, Provider{"vulkan", open_vulkan}};

struct State {
    Mapper mapper;
    std::string provider;
    MaybeSkip problem;
};

State& state() {
    static State state;
    return state;
}

// No driver guarantees that the two pointers show the same bytes, so this tests both directions.
void verify_mapping(const Mapper& mapper) {
    constexpr kernels::Slots all{.count = 1, .stride = 65536, .bytes = 65536};
    const Buffer mapped = mapper(all.bytes);
    const Buffer host = pageable_memory.allocate(all.bytes);
    gpu::Stream stream;

    kernels::cpu_bytes().fill(host.host, all.bytes, 1, false, nullptr);
    kernels::host_io().copy(mapped.host, host.host, all.bytes, kernels::Stores::streaming);
    if (kernels::cuda_bytes().compare(mapped.device, all, 1, stream.handle()).count != 0) {
        throw std::runtime_error("the GPU does not see what the CPU wrote");
    }
    kernels::cuda_bytes().fill(mapped.device, all.bytes, 2, false, stream.handle());
    stream.wait();
    kernels::host_io().copy(host.host, mapped.host, all.bytes, kernels::Stores::ordinary);
    if (kernels::cpu_bytes().compare(host.host, all, 2, nullptr).count != 0) {
        throw std::runtime_error("the CPU does not see what the GPU wrote");
    }
}

State first_that_works() {
    std::string causes;
    for (const Provider& provider : providers) {
        try {
            Mapper mapper = provider.open();
            verify_mapping(mapper);
            return {std::move(mapper), provider.name, {}};
        } catch (const std::runtime_error& error) {
            causes += fmt::format("{}{}: {}", causes.empty() ? "" : "; ", provider.name, error.what());
        }
    }
    return {{},
            "",
            SkipReason{SkipCode::no_mapping, fmt::format("device memory cannot be mapped ({})", causes),
                       "install GDRCopy or NVIDIA's Vulkan driver"}};
}

Buffer make(std::size_t bytes) {
    mapping_provider();
    return state().mapper(bytes);
}

void prepare(Case& c) {
    skip_if(known_fault("MAPPING"));
    c.evidence("provider", mapping_provider());
}

// UCX learns of device memory by watching CUDA's allocations, and does not see an import.
MaybeSkip mpi_problem() {
    if (!trying_anyway() && !known_fault("MAPPING") && mapping_provider() == "vulkan" && ucx_caches_memory_types()) {
        return SkipReason{SkipCode::not_cuda_aware,
                          "UCX would take memory mapped through Vulkan for host memory and crash",
                          "set UCX_MEMTYPE_CACHE=n"};
    }
    return {};
}

}  // namespace

extern const MemoryKind mapped_memory{.name = "mapped",
                                      .on_device = true,
                                      .needs_gpu = true,
                                      .cpu_access = true,
                                      .kernel_access = true,
                                      .dma_access = true,
                                      .make = make,
                                      .prepare = prepare,
                                      .mpi_problem = mpi_problem,
                                      .provider = mapping_provider,
                                      .close = close_mapping};

std::string mapping_provider() {
    if (!state().mapper && !state().problem) {
        state() = first_that_works();
    }
    skip_if(state().problem);
    return state().provider;
}

void open_mapping(const std::string& provider) {
    for (const Provider& candidate : providers) {
        if (candidate.name == provider) {
            state() = {candidate.open(), provider, {}};
        }
    }
}

void close_mapping() { state() = {}; }

void await_writes(const Buffer& mapped) { static_cast<void>(*static_cast<const volatile std::byte*>(mapped.host)); }

}  // namespace gpupath
