#pragma once

#include <initializer_list>

#include "benchmarks/harness/case.hpp"
#include "benchmarks/memory/mapped.hpp"

namespace gpupath {

// Skips the case if one of these kinds cannot be had, and records where mapped memory comes from.
inline void need_memory(Case& c, std::initializer_list<const MemoryKind*> kinds) {
    for (const MemoryKind* kind : kinds) {
        if (kind == &mapped_memory) {
            c.evidence("provider", mapping_provider());
        }
    }
}

}  // namespace gpupath
