// Takes the place of the _cuda files in a build without CUDA, where no case gets as far as a call.
#include "benchmarks/suites/syscalls/calls.hpp"

namespace gpupath::syscalls {

void try_cuda_call(const std::string& /*name*/, Trial& /*trial*/) { throw std::logic_error("this build has no CUDA"); }

}  // namespace gpupath::syscalls
