// The ways of making a collective call.
#pragma once

#include <memory>
#include <vector>

#include "benchmarks/comm/collective/group.hpp"
#include "benchmarks/memory/buffer.hpp"
#include "benchmarks/platform/collective_call.hpp"
#include "benchmarks/platform/gpu/stream.hpp"

namespace gpupath {

struct Operands {
    Buffer input;
    Buffer output;
};

// All operands are slices of `memory`, which has the same size on every member. So do their offsets, which are
// multiples of 256 bytes, except for the one block that lies within the other operand in place.
struct CollectiveBuffers {
    Buffer memory;
    // One for each variant of the case's Rotation. They may overlap.
    std::vector<Operands> sets;
};

// What a case asks of a path.
struct CollectiveRequest {
    const Group& group;
    CollectiveCall call;
    const MemoryKind& memory;
    // Whether the calls will be captured in graphs.
    bool captured = false;
    // A call that takes longer is reported as a hang. A path's own limit on a wait should be twice this.
    double hang_seconds = 0;
};

// One call that the members of a group can make again and again, all on the same set of operands at a time.
class Collective {
  public:
    virtual ~Collective() = default;

    // No operand is read or written before the work already on `stream` is done.
    virtual void start(gpu::Stream& stream, std::size_t set) = 0;
    // Later work on `stream` finds the result in the output, and may change the input. So may the host, once it has
    // waited for the stream. It comes before the next `start`.
    virtual void wait(gpu::Stream& stream) = 0;

    // The stream's handle for launching a graph of these calls, with the gpu::StreamTimeout that they need.
    virtual CUstream_st* handle(gpu::Stream& stream) { return stream.handle(); }
    // Ends this rank's kernels after a hang. Another thread calls it, shortly before the process ends.
    virtual void cancel() noexcept {}
};

inline Buffer allocate_plainly(const CollectiveRequest& request, std::size_t bytes) {
    return request.memory.allocate(bytes);
}

// Code that uses a path asks these members, and never which path it has. benchmarks/CMakeLists.txt lists the paths.
struct CollectivePath {
    const char* name;
    // Why the path is not meant for this memory, if it is not. It must need neither MPI nor a GPU.
    MaybeSkip (*suits)(const MemoryKind&);
    // Runs on all ranks of the job, also those in no group, before `allocate`. It throws a Skip for what the path
    // cannot do, and may warn, set up, and add evidence through Case::at_end. The request lasts until then.
    void (*prepare)(Case&, const CollectiveRequest&);
    // These two run on all members, once in a case. A path that registers its memory allocates it here. The Collective
    // is destroyed before the memory, and after all ranks have waited for their streams unless the case is given up.
    Buffer (*allocate)(const CollectiveRequest&, std::size_t bytes) = allocate_plainly;
    std::unique_ptr<Collective> (*make)(const CollectiveRequest&, const CollectiveBuffers&);
    // Runs after the last case, to free what the cases shared.
    void (*close)() = [] {};

    // The host only queues the work, and `start` and `wait` can be captured in a graph that is launched many times.
    bool queued = false;
    // It acts on CollectiveCall::blocking.
    bool calls_mpi = false;
    // It keeps a copy of the operands in host memory.
    bool stages = false;
};

const std::vector<const CollectivePath*>& collective_paths();

}  // namespace gpupath
