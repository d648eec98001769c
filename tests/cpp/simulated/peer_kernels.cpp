// The protocol of kernels/peer.hpp, written again for the CPU. It tests the host's side of the kernel and nvshmem
// paths: the links, the targets, the numbering of uses and the halt. The .cu files, with their fences and mail, need a
// GPU.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <optional>
#include <thread>

#include "kernels/nvshmem.hpp"
#include "kernels/stencil_fused.hpp"
#include "tests/cpp/simulated/arguments.hpp"
#include "tests/cpp/simulated/nvshmem.hpp"
#include "tests/cpp/simulated/streams.hpp"

namespace gpupath::kernels {
namespace {

using simulated::for_twin;

// Where an address of a peer's memory is in this process.
using Locate = std::byte* (*)(const void* address, int peer);

std::byte* as_mapped(const void* address, int /*peer*/) { return static_cast<std::byte*>(const_cast<void*>(address)); }

// Queues the steps of one kernel. Once a wait is given up, the rest are left out.
class Launch {
  public:
    Launch(const Endpoint& endpoint, StreamHandle stream, Locate locate = as_mapped)
        : endpoint_(endpoint), stream_(stream), locate_(locate) {}

    void then(const std::function<void()>& work) const {
        simulated::enqueue(stream_, [work, halted = halted_] {
            if (!*halted) {
                work();
            }
        });
    }

    void say_ready() const { say(&Link::receives, &Signals::ready); }
    void await_ready() const { await(&Link::sends, &Signals::ready); }
    void say_done() const { say(&Link::sends, &Signals::done); }
    void await_done() const { await(&Link::receives, &Signals::done); }
    void next_use() { ++endpoint_.use; }

  private:
    using Clock = std::chrono::steady_clock;

    [[nodiscard]] std::span<const Link> links() const {
        return {for_twin(endpoint_.links), static_cast<std::size_t>(endpoint_.link_count)};
    }

    void say(bool Link::* role, std::uint64_t Signals::* signal) const {
        then([*this, role, signal] {
            for (const Link& link : links()) {
                if (link.*role) {
                    std::atomic_ref(for_twin(reinterpret_cast<Signals*>(locate_(link.theirs, link.peer)))->*signal) =
                        endpoint_.use;
                }
            }
        });
    }

    void await(bool Link::* role, std::uint64_t Signals::* signal) const {
        simulated::enqueue_step(stream_, [*this, role, signal, start = std::optional<Clock::time_point>()]() mutable {
            const auto heard = [&](const Link& link) {
                return !(link.*role) || std::atomic_ref(for_twin(link.own)->*signal) >= endpoint_.use;
            };
            if (*halted_ || std::ranges::all_of(links(), heard)) {
                return true;
            }
            start = start.value_or(Clock::now());
            if (Clock::now() - *start > std::chrono::nanoseconds(endpoint_.timeout_ns)) {
                *endpoint_.halt = Halt::timed_out;
            }
            // The peer may need this core.
            std::this_thread::yield();
            return *halted_ = *endpoint_.halt != Halt::no;
        });
    }

    Endpoint endpoint_;
    StreamHandle stream_;
    Locate locate_;
    std::shared_ptr<bool> halted_ = std::make_shared<bool>(false);
};

void copy(std::byte* to, const std::byte* from, std::size_t bytes) {
    std::memcpy(simulated::for_kernel(to, bytes), simulated::for_kernel(from, bytes), bytes);
}

// Tile by tile, so that the host's count of them matters.
void copy_tiles(std::span<const Store> stores, std::size_t tiles) {
    for (std::size_t tile = 0; tile < tiles; ++tile) {
        const Store& store = *std::prev(std::ranges::upper_bound(stores, tile, {}, &Store::first_tile));
        const std::size_t offset = (tile - store.first_tile) * tile_bytes;
        copy(store.to + offset, store.from + offset, std::min(tile_bytes, store.bytes - offset));
    }
}

void exchange(const Endpoint& endpoint, const Store* stores, int count, std::size_t tiles, StreamHandle stream) {
    const Launch launch(endpoint, stream);
    launch.say_ready();
    launch.await_ready();
    launch.then([=] { copy_tiles({for_twin(stores), static_cast<std::size_t>(count)}, tiles); });
    launch.say_done();
    launch.await_done();
}

template <Locate OnPeer>
void ping_pong(const Endpoint& endpoint, const PingPong& side, StreamHandle stream) {
    Launch launch(endpoint, stream, OnPeer);
    for (unsigned trip = 1; trip <= side.trips; ++trip, launch.next_use()) {
        if (!side.initiates) {
            launch.await_done();
        }
        const std::byte* from = trip == side.trips ? side.last_from : side.out.from;
        launch.then([=, shift = (trip - 1) * side.stride] {
            copy(OnPeer(side.out.to, for_twin(endpoint.links)->peer) + shift, from + shift, side.out.bytes);
        });
        launch.say_done();
        if (side.initiates) {
            launch.await_done();
        }
    }
}

template <Locate OnPeer>
void exchange_faces(void* field, const Block& block, const Faces& sent, const FaceTargets& targets,
                    const Faces& received, const Endpoint& endpoint, StreamHandle stream) {
    Faces out = sent;
    for (int face = 0; face < out.count; ++face) {
        out.packed[face] = OnPeer(targets.to[face], targets.peer[face]);
    }
    const Launch launch(endpoint, stream, OnPeer);
    launch.say_ready();
    launch.await_ready();
    launch.then([=] { cpu_stencil().pack(for_twin(field), block, for_twin(out), nullptr); });
    launch.say_done();
    launch.await_done();
    launch.then([=] { cpu_stencil().unpack(for_twin(field), block, for_twin(received), nullptr); });
}

void swap_ready(const Endpoint& endpoint, StreamHandle stream) {
    const Launch launch(endpoint, stream, simulated::on_rank);
    launch.say_ready();
    launch.await_ready();
}

void swap_done(const Endpoint& endpoint, StreamHandle stream) {
    const Launch launch(endpoint, stream, simulated::on_rank);
    launch.say_done();
    launch.await_done();
}

// Calls `visit(tile, field, thread, left, index)` for the GPU's own tiles and threads.
template <class F, class Visit>
void for_fused_threads(const FusedPlan& plan, int fields, Visit visit) {
    const StepPlan& step = plan.step;
    const Tiling& tiling = step.boxes[0];
    for (unsigned number = 0; number < step.tiles * fields; ++number) {
        const unsigned tile = plan.tile_of_block(number % step.tiles);
        const unsigned field = number / step.tiles;
        for (unsigned thread = 0; thread < tile_threads; ++thread) {
            const auto [x, y, z] = first_cell(tiling, thread_cells<F>(), tile, thread);
            visit(tile_box(tiling, thread_cells<F>(), tile), field, thread,
                  Point{tiling.size.x - x, tiling.size.y - y, tiling.size.z - z},
                  tiling.start + x + y * step.pitch + z * step.plane + field * step.volume);
        }
    }
}

// The CPU's stencil reads only the field, so the packed ghost cells are put there first.
template <class F, class T = typename F::T>
void fused_step(T* next, T* field, const Block& block, const FusedPlan& plan) {
    const auto planes = [](Point left) { return left.x > 0 && left.y > 0 ? std::min(tile_depth, left.z) : 0; };
    const std::ptrdiff_t plane = plan.step.plane;
    const auto load = [&](const Box& /*tile*/, unsigned f, unsigned /*thread*/, Point left, std::ptrdiff_t i) {
        for (int k = 0; k < planes(left); ++k) {
            if (const SideLoad<T> side = side_load<F>(plan, left, f); side.from != nullptr) {
                field[i + (side.west ? -1 : left.x) + k * plane] = side.from[std::ptrdiff_t{k} * side.plane];
            }
        }
    };
    const auto store = [&](const Box& tile, unsigned f, unsigned thread, Point left, std::ptrdiff_t i) {
        for (int k = 0; k < planes(left); ++k) {
            if (const SideStore<T> side = side_store<F>(plan, left, f); side.to != nullptr) {
                side.to[k * side.plane] = next[i + (side.west ? 0 : left.x - 1) + k * plane];
            }
        }
        if (!encloses(plan.uncopied, tile)) {
            store_ghosts(next, plan.step, plan.copied, tile, f, thread);
        }
    };
    for_fused_threads<F>(plan, block.stencil.fields, load);
    cpu_stencil().step(next, field, block, nullptr);
    for_fused_threads<F>(plan, block.stencil.fields, store);
}

}  // namespace

const PeerKernels& cuda_peer() {
    static constexpr PeerKernels kernels{exchange, ping_pong<as_mapped>};
    return kernels;
}

const NvshmemKernels& cuda_nvshmem() {
    static constexpr NvshmemKernels kernels{
        swap_ready, swap_done, {ping_pong<simulated::on_rank>, exchange_faces<simulated::on_rank>}};
    return kernels;
}

void cuda_exchange_faces(void* field, const Block& block, const Faces& sent, const FaceTargets& targets,
                         const Faces& received, const Endpoint& endpoint, StreamHandle stream) {
    exchange_faces<as_mapped>(field, block, sent, targets, received, endpoint, stream);
}

void cuda_fused_step(void* next, const void* field, const Block& block, const GhostStores& stores, PackedGhosts packed,
                     const Endpoint& endpoint, StreamHandle stream) {
    const Launch launch(endpoint, stream);
    launch.then([=] {
        with_form(block.stencil, [&]<class F>(F /*form*/) {
            using T = F::T;
            fused_step<F>(static_cast<T*>(for_twin(next)), static_cast<T*>(for_twin(const_cast<void*>(field))), block,
                          plan_fused_step<F>(block, for_twin(stores), for_twin(packed)));
        });
    });
    launch.say_done();
    launch.await_done();
}

}  // namespace gpupath::kernels
