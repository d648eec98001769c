// The host starts a copy into the peer's device memory. Where only the sender's end is device memory, the receiver
// copies out of it instead. Empty MPI messages tell the copying rank that the buffer is ready, and the other that the
// copy is done.
#include <algorithm>
#include <optional>
#include <set>

#include "benchmarks/comm/paths/bounce.hpp"
#include "benchmarks/comm/paths/peer_memory.hpp"
#include "benchmarks/comm/requests.hpp"

namespace gpupath {
namespace {

constexpr std::size_t usual_chunk = std::size_t{1024} * 1024;
// CUDA sends shorter pageable data along with its command.
constexpr std::size_t least_bounced_bytes = std::size_t{64} * 1024 + 1;

struct Copy {
    Buffer own;
    std::byte* theirs;
    bool outward;

    [[nodiscard]] gpu::Copy described() const {
        return {outward ? theirs : own.data(), outward ? own.data() : theirs, own.bytes};
    }
    [[nodiscard]] bool bounced() const { return !own.kind->dma_access && own.bytes >= least_bounced_bytes; }
};

class Ipc final : public Exchange {
  public:
    Ipc(Team& team, const Messages& messages) : peers_(team, messages), signals_(team, false) {
        signals_.keep(signal_);
        add(team, messages.sends, peers_.targets, true, messages.tuning);
        add(team, messages.receives, peers_.sources, false, messages.tuning);
        // Starting a copy takes the host longer than most copies last.
        if (copies_.size() > 1 &&
            std::ranges::all_of(copies_, [](const Copy& copy) { return copy.own.kind->dma_access; })) {
            graph_ = gpu::runtime().copy_graph(descriptions());
        }
    }

    void start(gpu::Stream& stream) override {
        if (bounce_ || !copying_peers_.empty()) {
            stream.wait();
        }
        signals_.await_receives(swap_signals(copying_peers_, copied_peers_));
        if (graph_) {
            gpu::runtime().launch(graph_.get(), stream.handle());
            return;
        }
        for (const Copy& copy : copies_) {
            const auto [to, from, bytes] = copy.described();
            if (bounce_ && copy.bounced()) {
                (*bounce_.*(copy.outward ? &Bounce::to_device : &Bounce::to_host))(to, from, bytes, stream);
            } else {
                stream.copy(to, from, bytes);
            }
        }
    }

    void wait(gpu::Stream& stream) override {
        if (bounce_) {
            bounce_->finish();
        }
        stream.wait();
        swap_signals(copied_peers_, copying_peers_);
        signals_.await_all();
    }

  private:
    [[nodiscard]] std::vector<gpu::Copy> descriptions() const {
        std::vector<gpu::Copy> all(copies_.size());
        std::ranges::transform(copies_, all.begin(), &Copy::described);
        return all;
    }

    void add(Team& team, const std::vector<Message>& messages, const std::vector<std::byte*>& far_ends, bool outward,
             const Tuning& tuning) {
        for (std::size_t i = 0; i < messages.size(); ++i) {
            if (const int peer = messages[i].peer; peer != team.rank()) {
                (far_ends[i] == nullptr ? copying_peers_ : copied_peers_).insert(peer);
            }
            if (far_ends[i] == nullptr) {
                continue;
            }
            const Copy& copy = copies_.emplace_back(Copy{messages[i].buffer, far_ends[i], outward});
            if (copy.bounced() && !bounce_) {
                bounce_.emplace(chunk_for(team, tuning, usual_chunk), tuning.copiers);
            }
            team.transfer_log().transports.insert(
                {transport_to(team, messages[i].peer), std::string(outward ? "copy into" : "copy from") +
                                                           " the peer's memory" +
                                                           (copy.bounced() ? ", through pinned chunks" : "")});
        }
    }

    // Returns the mark of the last receive.
    std::size_t swap_signals(const std::set<int>& to, const std::set<int>& from) {
        std::size_t mark = 0;
        for (const int peer : from) {
            mark = signals_.receive(signal_, peer);
        }
        for (const int peer : to) {
            signals_.send(signal_, peer);
        }
        return mark;
    }

    std::optional<Bounce> bounce_;
    std::vector<Copy> copies_;
    gpu::OwnedGraph graph_;
    PeerMemory peers_;  // after the buffers, so that it waits for the copies before those are freed
    Requests signals_;
    Buffer signal_ = pageable_memory.allocate(0);
    std::set<int> copied_peers_;   // whose memory this rank copies into or out of
    std::set<int> copying_peers_;  // who do that with this rank's
};

MaybeSkip supports(const MemoryKind& from, const MemoryKind& to) {
    return from.ipc_shareable || to.ipc_shareable ? MaybeSkip() : unshareable(to);
}

std::unique_ptr<Exchange> make(Team& team, const Messages& messages) {
    return within_node(team, messages, [&](const Messages& near) { return std::make_unique<Ipc>(team, near); });
}

}  // namespace

extern const Path ipc_path{.name = "ipc",
                           .host_copies = 0,
                           .supports = supports,
                           .make = make,
                           .prepare = need_peer_access,
                           .host_end_copies = true};

}  // namespace gpupath
