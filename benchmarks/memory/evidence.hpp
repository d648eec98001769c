#pragma once

#include <initializer_list>

#include "benchmarks/harness/case.hpp"
#include "benchmarks/memory/mapped.hpp"
#include "benchmarks/platform/mpi_setup.hpp"

namespace gpupath {

// Skips the case if one of these kinds cannot be had, and records where mapped memory comes from.
inline void need_memory(Case& c, std::initializer_list<const MemoryKind*> kinds) {
    for (const MemoryKind* kind : kinds) {
        if (kind == &mapped_memory) {
            skip_if(known_fault("MAPPING"));
            c.evidence("provider", mapping_provider());
        }
        if (const auto& gpu = c.world().ranks[c.rank()].gpu; kind == &async_memory && gpu && !gpu->memory_pools) {
            throw Skip("this GPU or its driver has no stream-ordered allocator; use device memory");
        }
    }
}

}  // namespace gpupath
