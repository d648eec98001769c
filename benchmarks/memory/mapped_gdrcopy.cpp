// A BAR mapping through GDRCopy 2.4 or later.
#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <cstring>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/base/units.hpp"
#include "benchmarks/memory/mapped.hpp"
#include "benchmarks/platform/library.hpp"

namespace gpupath {
namespace {

constexpr std::size_t gpu_page = 65536;

struct Handle {
    unsigned long value;
};

// The start of gdr_info_v2, and room for the rest.
struct Info {
    std::uint64_t address;
    std::array<std::uint64_t, 15> rest;
};

const gpu::Library& gdrapi() {
    static const gpu::Library library("libgdrapi.so.2");
    return library;
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
    if (const int error = gdrapi().function<int(Arguments...)>(name)(arguments...); error != 0) {
        throw Skip(SkipCode::no_mapping, fmt::format("{} failed ({})", name, std::strerror(error)),
                   "the GPU's BAR may be too small for this size");
    }
}

Buffer map(const std::shared_ptr<void>& session, std::size_t bytes) {
    const std::size_t size = round_up(bytes, gpu_page);
    const Buffer memory = device_memory.allocate(size + gpu_page);
    const auto start = reinterpret_cast<std::uintptr_t>(memory.device);
    const auto address = round_up<unsigned long>(start, gpu_page);

    Handle handle{};
    call("gdr_pin_buffer", session.get(), address, size, std::uint64_t{0}, std::uint32_t{0}, &handle);
    const auto unpin = gdrapi().function<int(void*, Handle)>("gdr_unpin_buffer");
    const std::shared_ptr<void> pin(nullptr, [=, keep = memory.owner](void*) { unpin(session.get(), handle); });

    void* host = nullptr;
    call("gdr_map", session.get(), handle, &host, size);
    const auto unmap = gdrapi().function<int(void*, Handle, void*, std::size_t)>("gdr_unmap");
    const std::shared_ptr<void> mapping(host, [=, keep = pin](void* at) { unmap(session.get(), handle, at, size); });

    // The mapping starts at a page of the driver's choosing.
    Info info{};
    call("gdr_get_info_v2", session.get(), handle, &info);
    return {.host = static_cast<std::byte*>(host) + (address - info.address),
            .device = memory.device + (address - start),
            .owner = mapping};
}

}  // namespace

Mapper open_gdrcopy() {
    void* opened = gdrapi().function<void*()>("gdr_open")();
    if (opened == nullptr) {
        throw std::runtime_error("gdr_open failed, so the gdrdrv module is probably not loaded");
    }
    const std::shared_ptr<void> session(opened, gdrapi().function<int(void*)>("gdr_close"));
    return [session](std::size_t bytes) { return map(session, bytes); };
}

}  // namespace gpupath
