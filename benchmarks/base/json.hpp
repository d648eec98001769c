// JSON whose objects keep their keys in order.
#pragma once

#include <nlohmann/json.hpp>

#include "benchmarks/base/axis.hpp"

namespace gpupath {

using Json = nlohmann::ordered_json;

// Host names, arguments and the environment may hold bytes that are not UTF-8.
inline std::string to_text(const Json& json, int indent = -1) {
    return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

inline Json json_of(const Value& value) {
    return std::visit([](const auto& plain) { return Json(plain); }, value);
}

}  // namespace gpupath
