#include "kernels/bytes.hpp"
#include "kernels/cuda/launch.cuh"

namespace gpupath::kernels {
namespace {

__device__ Mismatch tally;

__global__ void fill_kernel(std::uint64_t* words, std::size_t count, std::uint64_t seed, std::uint64_t flip) {
    if (const std::size_t i = thread_index(); i < count) {
        words[i] = pattern_word(seed, i) ^ flip;
    }
}

__global__ void compare_kernel(const std::uint64_t* words, Slots slots, std::uint64_t seed) {
    const std::size_t i = thread_index();
    if (i < slots.extent() / 8 &&
        words[i] != (pattern_word(seed, i) ^ poison_mask(slots.bytes, i % (slots.stride / 8)))) {
        add_mismatch(tally, i);
    }
}

__global__ void copy_kernel(std::byte* __restrict__ to, const std::byte* __restrict__ from, std::size_t bytes) {
    const std::size_t i = thread_index();
    if (i < bytes / 16) {
        reinterpret_cast<uint4*>(to)[i] = reinterpret_cast<const uint4*>(from)[i];
    }
    if (i < bytes % 16) {
        to[bytes - 1 - i] = from[bytes - 1 - i];
    }
}

// A thread's next store to the host waits for its load from the host. All at once, the stores would fill the link,
// and the requests for the loads would queue behind them.
__global__ void copy_two_kernel(CopyEnds first, CopyEnds second, std::size_t bytes, unsigned steps) {
    const std::size_t begin = static_cast<std::size_t>(blockIdx.x) * steps * block_threads + threadIdx.x;
#pragma unroll 1
    for (std::size_t i = begin; i < begin + steps * block_threads && i < bytes / 16; i += block_threads) {
        const uint4 one = reinterpret_cast<const uint4*>(first.from)[i];
        const uint4 other = reinterpret_cast<const uint4*>(second.from)[i];
        reinterpret_cast<uint4*>(second.to)[i] = other;
        reinterpret_cast<uint4*>(first.to)[i] = one;
    }
    if (const std::size_t i = thread_index(); i < bytes % 16) {
        first.to[bytes - 1 - i] = first.from[bytes - 1 - i];
        second.to[bytes - 1 - i] = second.from[bytes - 1 - i];
    }
}

void fill(std::byte* data, std::size_t bytes, std::uint64_t seed, bool poison, StreamHandle stream) {
    fill_kernel<<<blocks_for(bytes / 8), block_threads, 0, stream>>>(reinterpret_cast<std::uint64_t*>(data), bytes / 8,
                                                                     seed, poison ? ~0ULL : 0);
    check_launch("fill");
}

Mismatch compare(const std::byte* data, Slots slots, std::uint64_t seed, StreamHandle stream) {
    return tally_of(tally, "compare", stream, [&] {
        compare_kernel<<<blocks_for(slots.extent() / 8), block_threads, 0, stream>>>(
            reinterpret_cast<const std::uint64_t*>(data), slots, seed);
    });
}

void copy(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle stream) {
    copy_kernel<<<blocks_for(bytes / 16), block_threads, 0, stream>>>(to, from, bytes);
    check_launch("copy");
}

void copy_two(CopyEnds first, CopyEnds second, std::size_t bytes, StreamHandle stream) {
    // So many blocks have 256 KiB under way in each direction, which keeps PCIe 5 busy.
    constexpr unsigned least_blocks = 64;
    constexpr unsigned most_steps = 16;
    const unsigned tiles = blocks_for(bytes / 16);
    const unsigned steps = std::clamp(tiles / least_blocks, 1U, most_steps);
    copy_two_kernel<<<ceil_div(tiles, steps), block_threads, 0, stream>>>(first, second, bytes, steps);
    check_launch("copy_two");
}

}  // namespace

const ByteKernels& cuda_bytes() {
    static constexpr ByteKernels kernels{fill, compare, copy, copy_two};
    return kernels;
}

}  // namespace gpupath::kernels
