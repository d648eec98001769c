#include "kernels/mark.hpp"

namespace gpupath::kernels {
namespace {

__global__ void mark(Mark m) {
    for (const long long start = clock64(); clock64() - start < m.delay;) {
    }
    m.to[threadIdx.x] = m.value + (m.from == nullptr ? 0 : m.from[threadIdx.x]);
}

}  // namespace

const void* mark_kernel() { return reinterpret_cast<const void*>(mark); }

}  // namespace gpupath::kernels
