// What the paths through host memory share.
#pragma once

#include "benchmarks/paths/exchange.hpp"

namespace gpupath {

// For each message in device memory a buffer of `kind`, and for the others their own.
std::vector<Buffer> stand_ins(const std::vector<Message>& messages, const MemoryKind& kind);
std::string staging_problem(const MemoryKind& from, const MemoryKind& to);

// Whether a send gives a later peer the same bytes as the send before it, so that they need staging only once.
inline bool repeats(const Message& send, const Message& before) {
    return send.peer > before.peer && send.buffer.data() == before.buffer.data() &&
           send.buffer.bytes == before.buffer.bytes;
}

}  // namespace gpupath
