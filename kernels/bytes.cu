#include "kernels/bytes.hpp"
#include "kernels/launch.cuh"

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

__device__ void copy_word(std::byte* __restrict__ to, const std::byte* __restrict__ from, std::size_t bytes,
                          std::size_t i) {
    if (i < bytes / 16) {
        reinterpret_cast<uint4*>(to)[i] = reinterpret_cast<const uint4*>(from)[i];
    }
    if (i < bytes % 16) {
        to[bytes - 1 - i] = from[bytes - 1 - i];
    }
}

__global__ void copy_kernel(std::byte* __restrict__ to, const std::byte* __restrict__ from, std::size_t bytes) {
    copy_word(to, from, bytes, thread_index());
}

// The two rows of a block's threads take one copy each.
__global__ void copy_two_kernel(CopyEnds first, CopyEnds second, std::size_t bytes) {
    const CopyEnds own = threadIdx.y == 0 ? first : second;
    copy_word(own.to, own.from, bytes, thread_index());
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
    copy_two_kernel<<<blocks_for(bytes / 16), dim3(block_threads, 2), 0, stream>>>(first, second, bytes);
    check_launch("copy_two");
}

}  // namespace

const ByteKernels& cuda_bytes() {
    static constexpr ByteKernels kernels{fill, compare, copy, copy_two};
    return kernels;
}

}  // namespace gpupath::kernels
