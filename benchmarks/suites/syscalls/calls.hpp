// What `--call` can name.
#pragma once

#include <string>
#include <vector>

#include "benchmarks/suites/syscalls/trial.hpp"

namespace gpupath::syscalls {

// A function, and after a hyphen how it is used. A build without CUDA knows the names too.
const std::vector<std::string>& cuda_calls();
// On a thread that has selected its GPU.
void try_cuda_call(const std::string& name, Trial& trial);

// Host calls whose system calls are known, to show that the counting works.
std::vector<std::string> host_calls();
void try_host_call(const std::string& name, Trial& trial);

}  // namespace gpupath::syscalls
