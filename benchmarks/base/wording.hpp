#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace gpupath {

// "1 CPU" or "2 CPUs".
template <class Number>
std::string counted(Number count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace gpupath
