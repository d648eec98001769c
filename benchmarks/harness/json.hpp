// The JSON forms that the listing and the records share.
#pragma once

#include <nlohmann/json.hpp>

#include "benchmarks/gpu/runtime.hpp"
#include "benchmarks/harness/axis.hpp"
#include "benchmarks/harness/mpi_info.hpp"

namespace gpupath {

using Json = nlohmann::ordered_json;

// Host names, arguments and the environment may hold bytes that are not UTF-8.
inline std::string to_text(const Json& json, int indent = -1) {
    return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

inline Json json_of(const Value& value) {
    return std::visit([](const auto& plain) { return Json(plain); }, value);
}

inline Json json_of(const gpu::Device& device) {
    return {{"uuid", device.uuid}, {"name", device.name}, {"bus", device.bus}, {"memory_bytes", device.memory_bytes}};
}

inline Json json_of(const MpiLibrary& mpi) {
    return {{"library", mpi.name}, {"path", mpi.path}, {"bundled", mpi.bundled}};
}

}  // namespace gpupath
