#include "benchmarks/suites/fanout/feed.hpp"

#include "benchmarks/harness/team.hpp"

namespace gpupath::fanout {
namespace {

// An empty message from each replica straight to the master, which stays out of the evidence.
std::unique_ptr<Exchange> replies(Team& team) {
    Messages messages{.tuning = {.payload = false}};
    const Buffer nothing = pageable_memory.allocate(0);
    if (team.rank() != 0) {
        messages.sends.push_back({0, nothing});
    }
    for (int replica = 1; team.rank() == 0 && replica < team.size(); ++replica) {
        messages.receives.push_back({replica, nothing});
    }
    return direct_path.make(team, messages);
}

}  // namespace

Branch::Branch(bool broadcast, int ranks, int rank) {
    const auto parent_of = [&](int replica) { return broadcast ? replica / 2 : 0; };
    parent = rank == 0 ? -1 : parent_of(rank);
    for (int replica = 1; replica < ranks; ++replica) {
        if (parent_of(replica) == rank) {
            children.push_back(replica);
        }
    }
}

Feed::Feed(Team& team, const Path& path, const MemoryKind& memory, const Branch& branch, std::size_t bytes)
    : slots_(slots), replies_(replies(team)) {
    for (Slot& slot : slots_) {
        slot.update = memory.allocate(bytes);
        if (branch.parent >= 0) {
            slot.in = path.make(team, {.receives = {{branch.parent, slot.update}}});
        }
        Messages out;
        for (const int child : branch.children) {
            out.sends.push_back({child, slot.update});
        }
        if (!out.sends.empty()) {
            slot.out = path.make(team, out);
        }
    }
}

void Feed::Slot::finish_sending(gpu::Stream& stream) {
    if (std::exchange(sending, false)) {
        out->wait(stream);
    }
}

void Feed::Slot::start_receiving(gpu::Stream& stream) const {
    if (in) {
        in->start(stream);
    }
}

// Exchanges with one peer start in the order of their frames, and end in it, as every path needs.
void Feed::play(Scene& scene, std::size_t frames, gpu::Stream& stream) {
    slots_[0].start_receiving(stream);
    for (std::size_t frame = 0; frame < frames; ++frame) {
        Slot& next = slots_[(frame + 1) % slots];
        // Also before the last frame: a child may not be ready for this one until it has seen that send end.
        next.finish_sending(stream);
        if (frame + 1 < frames) {
            next.start_receiving(stream);
        }
        Slot& slot = slots_[frame % slots];
        if (slot.in) {
            slot.in->wait(stream);
        } else {
            scene.deform(slot.update, stream);
        }
        if (slot.out) {
            slot.out->start(stream);
            slot.sending = true;
        }
        if (slot.in) {
            scene.apply(slot.update, stream);
        }
    }
    for (std::size_t i = 0; i < slots; ++i) {
        slots_[(frames + i) % slots].finish_sending(stream);
    }
    stream.wait();
    replies_->run(stream);
}

}  // namespace gpupath::fanout
