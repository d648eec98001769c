// The ways of moving bytes between ranks.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "benchmarks/gpu/stream.hpp"
#include "benchmarks/memory/buffer.hpp"

namespace gpupath {

class Case;
class Team;

struct Message {
    int peer;
    Buffer buffer;
};

// Messages between two ranks match in the order in which each lists them.
struct Messages {
    std::vector<Message> sends = {};
    std::vector<Message> receives = {};
};

// A fixed set of messages that can be moved again and again.
class Exchange {
  public:
    virtual ~Exchange() = default;

    // No buffer is read or written before the work already on `stream` is done.
    virtual void start(gpu::Stream& stream) = 0;
    // On return the received bytes are in their buffers, and the sent ones may be changed.
    virtual void wait(gpu::Stream& stream) = 0;
    // Both, where no other exchange is under way.
    virtual void run(gpu::Stream& stream) {
        start(stream);
        wait(stream);
    }
};

struct Path {
    const char* name;
    // How many host buffers stand in for each message's device buffer.
    int host_copies;
    // Why the path cannot join these two kinds of memory, or nothing.
    std::string (*supports)(const MemoryKind&, const MemoryKind&);
    std::unique_ptr<Exchange> (*make)(Team&, const Messages&);

    // What exchanges need, beyond the buffers themselves, for messages of `bytes` in all.
    [[nodiscard]] Footprint footprint(const MemoryKind& kind, double bytes) const {
        return {.host = kind.on_device ? host_copies * bytes : 0};
    }
};

extern const Path direct_path;
extern const Path staged_path;
extern const Path staged_copy_path;

const std::vector<const Path*>& paths();
Axis path_axis();
const Path& path_of(const Params& params);

// Skips the case unless its path can join the two kinds, and records what is known of the way to `peers`.
const Path& need_path(Case& c, const MemoryKind& from, const MemoryKind& to, const std::vector<int>& peers);

}  // namespace gpupath
