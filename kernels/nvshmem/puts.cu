// NVSHMEM's own waits have no time-out, so these kernels poll with its test.
#include <nvshmem.h>
#include <nvshmemx.h>

#include "kernels/cuda/peer_inline.cuh"
#include "kernels/cuda/stencil_faces.cuh"
#include "kernels/nvshmem.hpp"

namespace gpupath::kernels {
namespace {

static_assert(most_nvshmem_blocks <= block_threads);

struct SymmetricPeers {
    __device__ static void say(std::uint64_t& signal, const Endpoint& endpoint, int peer) {
        nvshmemx_signal_op(&signal, endpoint.use, NVSHMEM_SIGNAL_SET, peer);
    }
    __device__ static bool heard(std::uint64_t& signal, const Endpoint& endpoint) {
        return nvshmem_uint64_test(&signal, NVSHMEM_CMP_GE, endpoint.use) != 0;
    }
    __device__ static void post(std::uint64_t& word, std::uint64_t value, int peer) {
        nvshmemx_signal_op(&word, value, NVSHMEM_SIGNAL_SET, peer);
    }
    __device__ static std::uint64_t peek(std::uint64_t& word) { return nvshmem_signal_fetch(&word); }
    __device__ static void complete_stores() { nvshmem_quiet(); }
};

__global__ void ready_kernel(Endpoint endpoint) {
    const Participant<SymmetricPeers> participant(endpoint);
    participant.say_ready();
    static_cast<void>(participant.await_ready());
}

__global__ void done_kernel(Endpoint endpoint) {
    const Participant<SymmetricPeers> participant(endpoint);
    participant.say_done();
    static_cast<void>(participant.await_done());
}

// Each block puts one slice with a signal of its own, and waits for the signals of all, so that the two directions
// never overlap. A reply shows that the buffer is free.
__global__ __launch_bounds__(block_threads) void put_ping_pong_kernel(Endpoint endpoint, PingPong side,
                                                                      std::size_t slice) {
    const Link link = *endpoint.links;
    const std::size_t offset = blockIdx.x * slice;
    const auto receive = [&] {
        const bool going = threadIdx.x >= gridDim.x || spin_until(endpoint, [&] {
                               return SymmetricPeers::heard(link.own->inline_words[threadIdx.x], endpoint);
                           });
        return __syncthreads_and(going ? 1 : 0) != 0;
    };
    for (unsigned trip = 1; trip <= side.trips; ++trip, ++endpoint.use) {
        if (!side.initiates && !receive()) {
            return;
        }
        const std::size_t at = (trip - 1) * side.stride + offset;
        nvshmemx_putmem_signal_nbi_block(side.out.to + at, (trip == side.trips ? side.last_from : side.out.from) + at,
                                         min(slice, side.out.bytes - offset), &link.theirs->inline_words[blockIdx.x],
                                         endpoint.use, NVSHMEM_SIGNAL_SET, link.peer);
        if (side.initiates && !receive()) {
            return;
        }
    }
    if (threadIdx.x == 0) {
        nvshmem_quiet();
    }
}

// Each tile is put as soon as it is packed.
template <class T>
__global__ __launch_bounds__(block_threads) void put_faces_kernel(T* field, Endpoint endpoint,
                                                                  const __grid_constant__ Tiles sent,
                                                                  const __grid_constant__ FaceTargets targets,
                                                                  const __grid_constant__ Tiles received) {
    const Participant<SymmetricPeers> participant(endpoint);
    participant.say_ready();
    const auto put = [&](int face, std::size_t offset, std::size_t bytes) {
        // A network card may be what reads them.
        __threadfence();
        __syncthreads();
        nvshmemx_putmem_nbi_block(targets.to[face] + offset, static_cast<std::byte*>(sent.faces[face].packed) + offset,
                                  bytes, targets.peer[face]);
    };
    move_tiles<true>(field, sent, [&] { return participant.await_ready(); }, put);
    participant.say_done();
    move_tiles<false>(field, received, [&] { return participant.await_done(); });
}

void swap_ready(const Endpoint& endpoint, StreamHandle stream) {
    ready_kernel<<<1, endpoint.link_count, 0, stream>>>(endpoint);
    check_launch("nvshmem_ready");
}

void swap_done(const Endpoint& endpoint, StreamHandle stream) {
    done_kernel<<<1, endpoint.link_count, 0, stream>>>(endpoint);
    check_launch("nvshmem_done");
}

void put_ping_pong(const Endpoint& endpoint, const PingPong& side, StreamHandle stream) {
    // Over a network each word is a message of its own, and a put with its signal is two.
    if (constexpr std::size_t two_words = 8; side.out.bytes <= two_words) {
        launch_inline_ping_pong<SymmetricPeers>(endpoint, side, stream);
        check_launch("nvshmem_ping_pong");
        return;
    }
    constexpr std::size_t word = 16;
    const std::size_t tiles = std::max(1U, ceil_div(side.out.bytes, tile_bytes));
    const std::size_t slice = tile_bytes * ceil_div(tiles, endpoint.most_blocks);
    const unsigned threads = std::clamp(ceil_div(std::min(slice, side.out.bytes), word), 1U, block_threads);
    put_ping_pong_kernel<<<ceil_div(tiles * tile_bytes, slice), threads, 0, stream>>>(endpoint, side, slice);
    check_launch("nvshmem_ping_pong");
}

void put_faces(void* field, const Block& block, const Faces& sent, const FaceTargets& targets, const Faces& received,
               const Endpoint& endpoint, StreamHandle stream) {
    const Tiles out = tiles_of(sent, block, endpoint.most_blocks);
    with_cell_type(block.stencil, [&]<class T>(T /*cell*/) {
        put_faces_kernel<<<resident_blocks(endpoint, out.count), block_threads, 0, stream>>>(
            static_cast<T*>(field), endpoint, out, targets, tiles_of(received, block, endpoint.most_blocks));
    });
    check_launch("nvshmem_faces");
}

}  // namespace

const NvshmemKernels& cuda_nvshmem() {
    static constexpr NvshmemKernels kernels{swap_ready, swap_done, {put_ping_pong, put_faces}};
    return kernels;
}

}  // namespace gpupath::kernels
