// Takes the place of the .cu files in a build without CUDA, where no case gets as far as a kernel.
#include <stdexcept>

#include "kernels/bytes.hpp"
#include "kernels/chirp.hpp"
#include "kernels/collective_data.hpp"
#include "kernels/control.hpp"
#include "kernels/links.hpp"
#include "kernels/matrix.hpp"
#include "kernels/mesh.hpp"
#include "kernels/peer_collective.hpp"
#include "kernels/product.hpp"
#include "kernels/stencil.hpp"

namespace gpupath::kernels {
namespace {

[[noreturn]] void absent() { throw std::logic_error("this build has no CUDA kernels"); }

}  // namespace

const ByteKernels& cuda_bytes() { absent(); }
const CollectiveDataKernels& cuda_collective_data() { absent(); }
const ControlKernels& cuda_control() { absent(); }
const ChirpKernels& cuda_chirp() { absent(); }
const LinkKernels& cuda_links() { absent(); }
void cuda_hold(const volatile std::uint64_t* /*opened*/, std::uint64_t /*turn*/, std::uint64_t /*timeout_ns*/,
               StreamHandle /*stream*/) {
    absent();
}
const MatrixKernels& cuda_matrix() { absent(); }
const MeshKernels& cuda_mesh() { absent(); }
const PeerKernels& cuda_peer() { absent(); }
const PeerCollectiveKernels& cuda_peer_collective() { absent(); }
const ProductKernels& cuda_product() { absent(); }
const StencilKernels& cuda_stencil() { absent(); }
void cuda_exchange_faces(void* /*field*/, const Block& /*block*/, const Faces& /*sent*/, const FaceTargets& /*targets*/,
                         const Faces& /*received*/, const Endpoint& /*endpoint*/, StreamHandle /*stream*/) {
    absent();
}
void cuda_fused_step(void* /*next*/, const void* /*field*/, const Block& /*block*/, const GhostStores& /*stores*/,
                     PackedGhosts /*packed*/, const Endpoint& /*endpoint*/, StreamHandle /*stream*/) {
    absent();
}

}  // namespace gpupath::kernels
