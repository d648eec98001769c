#include "benchmarks/memory/buffer.hpp"

#include <algorithm>
#include <stdexcept>

#include "benchmarks/platform/gpu/stream.hpp"

namespace gpupath {

const MemoryKind& memory_kind(std::string_view name) { return named(memory_kinds(), name); }

void need_memory(Case& c, std::initializer_list<const MemoryKind*> kinds) {
    for (const MemoryKind* kind : kinds) {
        kind->prepare(c);
    }
}

Buffer MemoryKind::allocate(std::size_t bytes) const {
    // An empty buffer still has an address of its kind.
    Buffer buffer = make(std::max<std::size_t>(bytes, 1));
    buffer.bytes = bytes;
    buffer.kind = this;
    return buffer;
}

Buffer Buffer::slice(std::size_t offset, std::size_t length) const {
    if (offset + length > bytes) {
        throw std::logic_error("a slice lies outside its buffer");
    }
    return {host == nullptr ? nullptr : host + offset, device == nullptr ? nullptr : device + offset, owner, length,
            kind};
}

Buffer Buffer::on_host() const {
    if (!kind->on_device) {
        return *this;
    }
    Buffer copy = pageable_memory.allocate(bytes);
    gpu::Stream stream;
    stream.copy(copy.host, device, bytes);
    stream.wait();
    return copy;
}

void Buffer::corrupt(std::size_t offset) const {
    const Buffer target = slice(offset, 1);
    const Buffer value = target.on_host();
    *value.host = ~*value.host;  // NOLINT(clang-analyzer-core.NullDereference): on_host() gives a host address
    if (kind->on_device) {
        gpu::Stream stream;
        stream.copy(target.device, value.host, 1);
        stream.wait();
    }
}

}  // namespace gpupath
