#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <vector>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/harness/benchmark.hpp"

namespace gpupath {

struct Buffer;

// Code that uses memory asks these members, and never which kind it has. benchmarks/CMakeLists.txt lists the kinds.
struct MemoryKind {
    const char* name;
    bool on_device;  // where the bytes physically are
    bool needs_gpu;
    bool cpu_access;     // through Buffer::host
    bool kernel_access;  // through Buffer::device
    // Whether the GPU's copy engine reaches it in place. If not, CUDA stages each copy, and blocks the calling thread.
    bool dma_access;
    // Whether cudaIpcGetMemHandle takes a buffer's owner.
    bool ipc_shareable = false;
    // A second memory type that UCX may give it, besides cuda or host.
    const char* other_ucx_type = nullptr;
    Buffer (*make)(std::size_t bytes);

    // Runs before a case allocates any, to skip it or to add evidence.
    void (*prepare)(Case&) = [](Case&) {};
    // Why a CUDA-aware MPI cannot take this memory, if it cannot.
    MaybeSkip (*mpi_problem)() = [] { return MaybeSkip(); };
    // The library that provides it, where a process has to open one first.
    std::string (*provider)() = nullptr;
    // Runs after the last case, to free what the cases shared.
    void (*close)() = [] {};

    // The contents are undefined.
    [[nodiscard]] Buffer allocate(std::size_t bytes) const;
    [[nodiscard]] Footprint footprint(double bytes) const {
        return {.host = on_device ? 0 : bytes, .device = on_device ? bytes : 0, .needs_gpu = needs_gpu};
    }
};

extern const MemoryKind pageable_memory;
extern const MemoryKind pinned_memory;
extern const MemoryKind device_memory;
extern const MemoryKind mapped_memory;

const std::vector<const MemoryKind*>& memory_kinds();
const MemoryKind& memory_kind(std::string_view name);
// Skips the case unless all these kinds are available here.
void need_memory(Case& c, std::initializer_list<const MemoryKind*> kinds);

// A range of memory. Copies and slices share it, and the last one frees it.
struct Buffer {
    std::byte* host = nullptr;    // null where the CPU cannot reach it
    std::byte* device = nullptr;  // null where a kernel cannot
    std::shared_ptr<void> owner = {};
    std::size_t bytes = 0;
    const MemoryKind* kind = nullptr;

    // The pointer on the side where the bytes are, which is the one for MPI and for copies.
    [[nodiscard]] std::byte* data() const { return kind->on_device ? device : host; }
    template <class T>
    [[nodiscard]] T* as() const {
        return reinterpret_cast<T*>(data());
    }

    [[nodiscard]] Buffer slice(std::size_t offset, std::size_t length) const;
    // The same bytes in ordinary host memory: itself, or a copy made by the GPU's copy engine.
    [[nodiscard]] Buffer on_host() const;
    // Inverts one byte, for --inject corrupt.
    void corrupt(std::size_t offset) const;
};

}  // namespace gpupath
