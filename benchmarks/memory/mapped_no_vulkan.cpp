#include <stdexcept>

#include "benchmarks/memory/mapped.hpp"

namespace gpupath {

Mapper open_vulkan() { throw std::runtime_error("this build had no Vulkan headers"); }

}  // namespace gpupath
