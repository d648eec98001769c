// JSON whose objects keep their keys in order.
#pragma once

#include <nlohmann/json.hpp>

#include "benchmarks/base/axis.hpp"
#include "benchmarks/base/errors.hpp"

namespace gpupath {

using Json = nlohmann::ordered_json;

// Host names, arguments and the environment may hold bytes that are not UTF-8.
inline std::string to_text(const Json& json, int indent = -1) {
    return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

inline Json json_of(const Value& value) {
    return std::visit([](const auto& plain) { return Json(plain); }, value);
}

// For sending a reason to another process of this program. Its code travels as a number.
template <class Code>
Json pack(const Reason<Code>& reason) {
    return Json::array({reason.code, reason.cause, reason.cure});
}

template <class Code>
Reason<Code> unpack(const Json& packed) {
    return {packed.at(0).get<Code>(), packed.at(1).get<std::string>(), packed.at(2).get<std::string>()};
}

}  // namespace gpupath
