// The device's side of an Endpoint. Every thread of a one-dimensional grid makes the same calls.
#pragma once

#include "kernels/cuda/waiting.cuh"
#include "kernels/peer.hpp"

namespace gpupath::kernels {

static_assert(most_links <= block_threads);

// Returns false if the wait was given up.
template <class Condition>
__device__ inline bool spin_until(const Endpoint& endpoint, Condition met) {
    constexpr unsigned polls_between_checks = 1024;
    std::uint64_t start = 0;
    for (unsigned polls = 1; !met(); ++polls) {
        if (polls % polls_between_checks != 0) {
            continue;
        }
        if (*endpoint.halt != Halt::no) {
            return false;
        }
        if (start == 0) {
            start = nanoseconds();
        } else if (nanoseconds() - start > endpoint.timeout_ns) {
            *endpoint.halt = Halt::timed_out;
            return false;
        }
    }
    return true;
}

// One thread's part in one use of an endpoint. The first threads of each block handle one link each.
class Participant {
  public:
    __device__ explicit Participant(const Endpoint& endpoint)
        : endpoint_(endpoint), link_(threadIdx.x < endpoint.link_count ? endpoint.links[threadIdx.x] : Link{}) {}

    __device__ void say_ready() const {
        if (blockIdx.x == 0 && link_.receives) {
            uncached(link_.theirs->ready) = endpoint_.use;
        }
    }

    // These two return false if the wait was given up.
    [[nodiscard]] __device__ bool await_ready() const { return await(link_.sends, &Signals::ready); }
    // After it, the same kernel must read what arrived through `uncached`.
    [[nodiscard]] __device__ bool await_done() const { return await(link_.receives, &Signals::done); }

    // The last block to finish its stores tells the receivers. Returns whether this was that block.
    __device__ bool say_done() const {
        __syncthreads();
        bool last = false;
        if (threadIdx.x == 0) {
            // Each block's stores have arrived before it is counted.
            endpoint_.one_gpu ? __threadfence() : __threadfence_system();
            last = gridDim.x == 1 || atomicInc(endpoint_.blocks_done, gridDim.x - 1) == gridDim.x - 1;
        }
        last = __syncthreads_or(last ? 1 : 0) != 0;
        if (last && link_.sends) {
            uncached(link_.theirs->done) = endpoint_.use;
        }
        return last;
    }

    __device__ void next_use() { ++endpoint_.use; }

  private:
    [[nodiscard]] __device__ bool await(bool expected, std::uint64_t Signals::* signal) const {
        const bool going =
            !expected || spin_until(endpoint_, [&] { return uncached(link_.own->*signal) >= endpoint_.use; });
        return __syncthreads_and(going ? 1 : 0) != 0;
    }

    Endpoint endpoint_;
    Link link_;
};

inline unsigned resident_blocks(const Endpoint& endpoint, std::size_t tiles) {
    return static_cast<unsigned>(std::clamp<std::size_t>(tiles, 1, endpoint.most_blocks));
}

}  // namespace gpupath::kernels
