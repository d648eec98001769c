#include "benchmarks/comm/paths/staging.hpp"

#include "benchmarks/base/units.hpp"

namespace gpupath {

std::vector<Buffer> staging_buffers(const std::vector<Message>& messages, const MemoryKind& kind) {
    const auto room_for = [](const Buffer& buffer) {
        return buffer.kind->on_device ? round_up<std::size_t>(std::max<std::size_t>(buffer.bytes, 1), 64) : 0;
    };
    std::size_t total = 0;
    for (const Message& message : messages) {
        total += room_for(message.buffer);
    }
    // One allocation for all, because pinning is slow.
    const Buffer all = total > 0 ? kind.allocate(total) : Buffer{};

    std::vector<Buffer> buffers;
    std::size_t offset = 0;
    for (const Message& message : messages) {
        buffers.push_back(message.buffer.kind->on_device ? all.slice(offset, message.buffer.bytes) : message.buffer);
        offset += room_for(message.buffer);
    }
    return buffers;
}

MaybeSkip staging_problem(const MemoryKind& from, const MemoryKind& to) {
    return from.on_device || to.on_device
               ? MaybeSkip()
               : SkipReason{SkipCode::unsupported, "a staged path has nothing to stage in host memory",
                            "use --path direct"};
}

}  // namespace gpupath
