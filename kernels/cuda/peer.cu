#include "kernels/cuda/peer_inline.cuh"

namespace gpupath::kernels {
namespace {

// Loads go past the multiprocessor's own cache, where a message that is sent again would stay.
template <class Word>
__device__ void copy_words(std::byte* to, const std::byte* from, unsigned bytes) {
    constexpr unsigned in_flight = 4;
    const unsigned count = bytes / sizeof(Word);
    for (unsigned first = threadIdx.x; first < count; first += in_flight * block_threads) {
        Word words[in_flight];  // NOLINT(modernize-avoid-c-arrays): registers
#pragma unroll
        for (unsigned k = 0; k < in_flight; ++k) {
            if (const unsigned i = first + k * block_threads; i < count) {
                words[k] = __ldcg(reinterpret_cast<const Word*>(from) + i);
            }
        }
#pragma unroll
        for (unsigned k = 0; k < in_flight; ++k) {
            if (const unsigned i = first + k * block_threads; i < count) {
                reinterpret_cast<Word*>(to)[i] = words[k];
            }
        }
    }
    if (const unsigned i = count * sizeof(Word) + threadIdx.x; i < bytes) {
        to[i] = from[i];
    }
}

__device__ void copy_tile(const Store& store, std::size_t tile) {
    const std::size_t offset = tile * tile_bytes;
    const auto bytes = static_cast<unsigned>(min(store.bytes - offset, tile_bytes));
    const auto addresses = reinterpret_cast<std::uintptr_t>(store.to) | reinterpret_cast<std::uintptr_t>(store.from);
    if (addresses % 16 == 0) {
        copy_words<uint4>(store.to + offset, store.from + offset, bytes);
    } else if (addresses % 4 == 0) {
        copy_words<unsigned>(store.to + offset, store.from + offset, bytes);
    } else {
        copy_words<unsigned char>(store.to + offset, store.from + offset, bytes);
    }
}

// The last message that begins at or before the tile. This skips empty messages.
__device__ Store store_of(const Store* __restrict__ stores, int count, std::size_t tile) {
    int low = 0;
    for (int high = count; high - low > 1;) {
        const int middle = (low + high) / 2;
        (stores[middle].first_tile <= tile ? low : high) = middle;
    }
    return stores[low];
}

__global__ __launch_bounds__(block_threads,
                             blocks_per_multiprocessor) void exchange_kernel(Endpoint endpoint,
                                                                             const Store* __restrict__ stores,
                                                                             int count, std::size_t tiles) {
    const Participant<> participant(endpoint);
    participant.say_ready();
    if (!participant.await_ready()) {
        return;
    }
    for (std::size_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
        const Store store = store_of(stores, count, tile);
        copy_tile(store, tile - store.first_tile);
    }
    if (participant.say_done()) {
        static_cast<void>(participant.await_done());
    }
}

// A reply shows that the buffer is free, so a ping-pong needs no `ready`.
__global__ __launch_bounds__(block_threads, blocks_per_multiprocessor) void ping_pong_kernel(Endpoint endpoint,
                                                                                             PingPong side) {
    Participant<> participant(endpoint);
    for (unsigned trip = 1; trip <= side.trips; ++trip, participant.next_use()) {
        if (!side.initiates && !participant.await_done()) {
            return;
        }
        Store store = side.out;
        store.from = (trip == side.trips ? side.last_from : store.from) + (trip - 1) * side.stride;
        store.to += (trip - 1) * side.stride;
        for (std::size_t tile = blockIdx.x; tile * tile_bytes < store.bytes; tile += gridDim.x) {
            copy_tile(store, tile);
        }
        participant.say_done();
        if (side.initiates && !participant.await_done()) {
            return;
        }
    }
}

void exchange(const Endpoint& endpoint, const Store* stores, int count, std::size_t tiles, StreamHandle stream) {
    exchange_kernel<<<resident_blocks(endpoint, tiles), block_threads, 0, stream>>>(endpoint, stores, count, tiles);
    check_launch("exchange");
}

void ping_pong(const Endpoint& endpoint, const PingPong& side, StreamHandle stream) {
    if (const std::size_t bytes = side.out.bytes; bytes <= most_inline_bytes) {
        launch_inline_ping_pong<MappedPeers>(endpoint, side, stream);
    } else {
        const unsigned blocks = resident_blocks(endpoint, ceil_div(bytes, tile_bytes));
        ping_pong_kernel<<<blocks, block_threads, 0, stream>>>(endpoint, side);
    }
    check_launch("ping_pong");
}

}  // namespace

const PeerKernels& cuda_peer() {
    static constexpr PeerKernels kernels{exchange, ping_pong};
    return kernels;
}

}  // namespace gpupath::kernels
