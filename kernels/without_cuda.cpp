// Takes the place of the .cu files in a build without CUDA, where no case gets as far as a kernel.
#include <stdexcept>

#include "kernels/bytes.hpp"
#include "kernels/chirp.hpp"
#include "kernels/control.hpp"
#include "kernels/matrix.hpp"
#include "kernels/mesh.hpp"
#include "kernels/stencil.hpp"

namespace gpupath::kernels {
namespace {

[[noreturn]] void absent() { throw std::logic_error("this build has no CUDA kernels"); }

}  // namespace

const ByteKernels& cuda_bytes() { absent(); }
const ControlKernels& cuda_control() { absent(); }
const ChirpKernels& cuda_chirp() { absent(); }
const MatrixKernels& cuda_matrix() { absent(); }
const MeshKernels& cuda_mesh() { absent(); }
const PeerKernels& cuda_peer() { absent(); }
const StencilKernels& cuda_stencil() { absent(); }
void cuda_exchange_faces(void* /*field*/, const Block& /*block*/, const Faces& /*sent*/, const Faces& /*received*/,
                         const Endpoint& /*endpoint*/, StreamHandle /*stream*/) {
    absent();
}

}  // namespace gpupath::kernels
