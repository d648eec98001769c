// What `record` and `playback` have in common on the command line.
#pragma once

#include <filesystem>

#include "benchmarks/harness/case.hpp"

namespace gpupath::recording {

// What a recording has unless it is told otherwise.
inline constexpr std::int64_t usual_block = 1 << 20;
inline constexpr std::int64_t usual_bytes = 256 << 20;

// All but its name, summary and `run`. With `as_recorded`, the sizes may be 0, and are by default.
Benchmark stream_benchmark(bool as_recorded);

// The folder for the files, which is the one for temporary files if no store is named.
std::filesystem::path store_of(const Case& c);
bool has_store(const Case& c);

}  // namespace gpupath::recording
