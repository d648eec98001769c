#pragma once

#include <map>

#include "benchmarks/realtime/driver.hpp"
#include "benchmarks/realtime/syscall_counter.hpp"

namespace gpupath::realtime {

// The system calls, by name, that the loop makes in this many cycles of its steady state. Each cycle is checked.
std::map<std::string, std::uint64_t> syscalls_of_loop(const LoopSpec& spec, int gpu_index, std::size_t cycles,
                                                      Nanoseconds period = 0, Fault fault = Fault::none);

}  // namespace gpupath::realtime
