#include <fmt/format.h>

#include "benchmarks/platform/gpu/runtime.hpp"

namespace gpupath::gpu {

std::string format_uuid(const unsigned char* sixteen_bytes) {
    std::string text = "GPU";
    for (int i = 0; i < 16; ++i) {
        const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text += fmt::format("{}{:02x}", starts_group ? "-" : "", sixteen_bytes[i]);
    }
    return text;
}

}  // namespace gpupath::gpu
