// The device's side of an Endpoint. Every thread of a one-dimensional grid makes the same calls.
#pragma once

#include "kernels/cuda/waiting.cuh"
#include "kernels/peer.hpp"

namespace gpupath::kernels {

static_assert(most_links <= block_threads);

// Between GPUs a signal is a release and an acquire at system scope. On one GPU every access meets in its L2 cache, so
// a fence before the signal and loads that pass by the L1 cache will do, and take up to a quarter less time.
// NOLINTBEGIN(portability-no-assembler): CUDA has no such calls before 12.8
__device__ inline void release(std::uint64_t& signal, std::uint64_t use, bool one_gpu) {
    if (one_gpu) {
        uncached(signal) = use;
    } else {
        asm volatile("st.release.sys.u64 [%0], %1;" ::"l"(&signal), "l"(use) : "memory");
    }
}

__device__ inline std::uint64_t acquire(const std::uint64_t& signal, bool one_gpu) {
    if (one_gpu) {
        return uncached(signal);
    }
    std::uint64_t use = 0;
    asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(use) : "l"(&signal) : "memory");
    return use;
}

// Counts a block, and returns whether it was the last. What that one releases then includes the stores of all.
__device__ inline bool count_block(unsigned& blocks_done, unsigned blocks, bool one_gpu) {
    const unsigned last = blocks - 1;
    if (one_gpu) {
        __threadfence();
        return last == 0 || atomicInc(&blocks_done, last) == last;
    }
    unsigned before = 0;
    if (last > 0) {
        asm volatile("atom.acq_rel.sys.inc.u32 %0, [%1], %2;" : "=r"(before) : "l"(&blocks_done), "r"(last) : "memory");
    }
    return before == last;
}
// NOLINTEND(portability-no-assembler)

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

// How signals travel where the peers' memory is mapped.
struct MappedPeers {
    __device__ static void say(std::uint64_t& signal, const Endpoint& endpoint, int /*peer*/) {
        release(signal, endpoint.use, endpoint.one_gpu);
    }
    __device__ static bool heard(std::uint64_t& signal, const Endpoint& endpoint) {
        return acquire(signal, endpoint.one_gpu) >= endpoint.use;
    }
    // A word that needs no order, since it holds its own payload.
    __device__ static void post(std::uint64_t& word, std::uint64_t value, int /*peer*/) { uncached(word) = value; }
    __device__ static std::uint64_t peek(std::uint64_t& word) { return uncached(word); }
    // Counting a block orders its stores already.
    __device__ static void complete_stores() {}
};

// One thread's part in one use of an endpoint. The first threads of each block handle one link each.
template <class Peers = MappedPeers>
class Participant {
  public:
    __device__ explicit Participant(const Endpoint& endpoint)
        : endpoint_(endpoint), link_(threadIdx.x < endpoint.link_count ? endpoint.links[threadIdx.x] : Link{}) {}

    __device__ void say_ready() const {
        if (blockIdx.x == 0 && link_.receives) {
            Peers::say(link_.theirs->ready, endpoint_, link_.peer);
        }
    }

    // These two return false if the wait was given up.
    [[nodiscard]] __device__ bool await_ready() const { return await(link_.sends, &Signals::ready); }
    // After it, the same kernel must read what arrived through `uncached`.
    [[nodiscard]] __device__ bool await_done() const { return await(link_.receives, &Signals::done); }

    // The last block to finish its stores tells the receivers. Returns whether this was that block.
    __device__ bool say_done() const {
        __syncthreads();
        if (threadIdx.x == 0) {
            Peers::complete_stores();
        }
        bool last = threadIdx.x == 0 && count_block(*endpoint_.blocks_done, gridDim.x, endpoint_.one_gpu);
        last = __syncthreads_or(last ? 1 : 0) != 0;
        if (last && link_.sends) {
            Peers::say(link_.theirs->done, endpoint_, link_.peer);
        }
        return last;
    }

    __device__ void next_use() { ++endpoint_.use; }

  private:
    [[nodiscard]] __device__ bool await(bool expected, std::uint64_t Signals::* signal) const {
        const bool going =
            !expected || spin_until(endpoint_, [&] { return Peers::heard(link_.own->*signal, endpoint_); });
        // The barrier passes what this thread acquired on to its block.
        return __syncthreads_and(going ? 1 : 0) != 0;
    }

    Endpoint endpoint_;
    Link link_;
};

inline unsigned resident_blocks(const Endpoint& endpoint, std::size_t tiles) {
    return static_cast<unsigned>(std::clamp<std::size_t>(tiles, 1, endpoint.most_blocks));
}

}  // namespace gpupath::kernels
