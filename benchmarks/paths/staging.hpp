// What the paths through host memory share.
#pragma once

#include "benchmarks/paths/exchange.hpp"

namespace gpupath {

// For each message in device memory a buffer of `kind`, and for the others their own.
std::vector<Buffer> stand_ins(const std::vector<Message>& messages, const MemoryKind& kind);
std::string staging_problem(const MemoryKind& from, const MemoryKind& to);

}  // namespace gpupath
