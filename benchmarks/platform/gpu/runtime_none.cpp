#include <stdexcept>

#include "benchmarks/platform/gpu/runtime.hpp"

namespace gpupath::gpu {

std::string toolkit_version() { return {}; }

Inventory discover() {
    Inventory inventory;
    inventory.problem = SkipReason{SkipCode::no_gpu, "no GPU: this build has no CUDA",
                                   "rebuild with make setup CUDA=site or CUDA=bundled"};
    return inventory;
}

Runtime& runtime() { throw std::logic_error("this build has no CUDA"); }

void push_range(const char* /*name*/) {}
void pop_range() {}

}  // namespace gpupath::gpu
