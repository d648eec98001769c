// Questions for the UCX that MPI uses. Building needs no UCX.
#pragma once

#include <string>

namespace gpupath::ucx {

// A function of that UCX, or null.
void* function(const char* name);
// Whether there is one, after loading the node's own if MPI has none.
bool load();
// Empty if this MPI has none.
std::string version();

struct Capabilities {
    bool starts = false;
    bool takes_cuda_memory = false;
};

// From a context of our own, which has the same settings as MPI's and is closed at once.
const Capabilities& capabilities();

}  // namespace gpupath::ucx
