// The JSON forms that the listing and the records share.
#pragma once

#include "benchmarks/base/json.hpp"
#include "benchmarks/harness/benchmark.hpp"
#include "benchmarks/platform/gpu/runtime.hpp"
#include "benchmarks/platform/mpi_info.hpp"

namespace gpupath {

inline Json json_of(const gpu::Device& device) {
    return {{"uuid", device.uuid}, {"name", device.name}, {"bus", device.bus}, {"memory_bytes", device.memory_bytes}};
}

inline Json json_of(const MpiLibrary& mpi) {
    return {{"library", mpi.name}, {"path", mpi.path}, {"bundled", mpi.bundled}};
}

// A benchmark's definition: all that other programs need to know about it.
Json json_of(const Benchmark& benchmark);

}  // namespace gpupath
