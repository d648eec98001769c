// Device memory that the CPU reaches through the PCIe BAR.
#pragma once

#include <functional>
#include <string>

#include "benchmarks/memory/buffer.hpp"

namespace gpupath {

// Allocates on the current GPU, and gives both pointers.
using Mapper = std::function<Buffer(std::size_t bytes)>;

// These throw if their way does not work here.
Mapper open_gdrcopy();
Mapper open_vulkan();

// The first provider whose mapping passes a test in both directions. Throws a Skip if none does.
std::string mapping_provider();
// Opens a provider without testing it, in a process whose parent has done so.
void open_mapping(const std::string& provider);
void close_mapping();

// Writes through the BAR are posted. A read returns only once they have arrived.
void await_writes(const Buffer& mapped);

}  // namespace gpupath
