// The simulated node. Devices are numbered as on the node, whatever CUDA_VISIBLE_DEVICES hides.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "benchmarks/base/errors.hpp"

namespace gpupath::simulated {

inline constexpr std::size_t device_bytes = std::size_t{4} << 30;

// In the order of the runtime's indices.
const std::vector<int>& visible_devices();
std::string uuid_of(int device);
// Whether the first can map the second's memory. It cannot where the second is hidden, as by a control group.
bool reaches(int device, int other);

SkipReason not_simulated(const std::string& what);

}  // namespace gpupath::simulated
