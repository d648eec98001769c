// Takes the place of the _cuda files in a build without CUDA, where no case gets as far as a call.
#include "benchmarks/platform/gpu/runtime.hpp"
#include "benchmarks/suites/syscalls/calls.hpp"

namespace gpupath::syscalls {

void try_cuda_call(const std::string& /*name*/, Trial& /*trial*/) { throw std::logic_error(gpu::discover().problem); }

}  // namespace gpupath::syscalls
