#include "benchmarks/comm/paths/peer_memory.hpp"

#include <fmt/format.h>

#include "benchmarks/comm/requests.hpp"
#include "benchmarks/harness/case.hpp"
#include "benchmarks/platform/mpi_setup.hpp"

namespace gpupath {

struct PeerMemory::Offer {
    std::byte* allocation = nullptr;  // in the owner's address space; null if it cannot be shared
    std::size_t offset = 0;
    gpu::IpcHandle handle = {};
};

namespace {

bool shareable(const Buffer& buffer) { return buffer.kind->ipc_shareable; }

bool on_node(const World& world, int a, int b) { return world.ranks[a].node == world.ranks[b].node; }

class Both final : public Exchange {
  public:
    Both(std::unique_ptr<Exchange> near, std::unique_ptr<Exchange> far)
        : near_(std::move(near)), far_(std::move(far)) {}

    // MPI goes first, since it waits for the stream, and would then wait for the near neighbours too.
    void start(gpu::Stream& stream) override {
        far_->start(stream);
        near_->start(stream);
    }

    void wait(gpu::Stream& stream) override {
        near_->wait(stream);
        far_->wait(stream);
    }

  private:
    std::unique_ptr<Exchange> near_;
    std::unique_ptr<Exchange> far_;
};

}  // namespace

PeerMemory::PeerMemory(Team& team, const Messages& messages) : team_(team) {
    const std::size_t count = messages.sends.size() + messages.receives.size();
    const Buffer offers = pageable_memory.allocate(2 * count * sizeof(Offer));
    std::size_t used = 0;
    const auto next_slot = [&] { return offers.slice(sizeof(Offer) * used++, sizeof(Offer)); };

    Requests requests(team, false);
    requests.keep(offers);
    for (const auto* list : {&messages.sends, &messages.receives}) {
        for (const Message& message : *list) {
            requests.receive(next_slot(), message.peer);
        }
    }
    Offer offer;
    for (const auto* list : {&messages.receives, &messages.sends}) {
        for (const auto& [peer, buffer, layout] : *list) {
            auto* allocation = shareable(buffer) ? static_cast<std::byte*>(buffer.owner.get()) : nullptr;
            if (allocation != nullptr && allocation != offer.allocation) {
                offer.handle = gpu::runtime().export_to_process(allocation);
                team.abandoned().memory.push_back(buffer.owner);
            }
            offer.allocation = allocation;
            offer.offset = allocation == nullptr ? 0 : buffer.device - allocation;
            const Buffer slot = next_slot();
            *slot.as<Offer>() = offer;
            requests.send(slot, peer);
        }
    }
    requests.await_all();

    const Offer* theirs = offers.as<Offer>();
    for (const Message& message : messages.sends) {
        skip_if(theirs->allocation == nullptr && !shareable(message.buffer) ? unshareable(*message.buffer.kind)
                                                                            : MaybeSkip());
        targets.push_back(open(message.peer, *theirs++));
    }
    for (const Message& message : messages.receives) {
        const Offer& source = *theirs++;
        sources.push_back(shareable(message.buffer) ? nullptr : open(message.peer, source));
    }
}

PeerMemory::~PeerMemory() {
    if (!opened_.empty()) {
        gpu::runtime().drain();
    }
}

std::byte* PeerMemory::open(int peer, const Offer& offer) {
    if (offer.allocation == nullptr) {
        return nullptr;
    }
    if (peer == team_.rank()) {
        return offer.allocation + offer.offset;
    }
    gpu::Memory& memory = opened_[{peer, offer.allocation}];
    try {
        memory = memory ? memory : gpu::runtime().import_from_process(offer.handle);
    } catch (const std::runtime_error&) {
        skip_if(team_.world().hidden_gpu(team_.rank(), peer));
        throw;
    }
    return memory.get() + offer.offset;
}

void need_peer_access(Case& c, const PathRequest& request) {
    skip_if(known_fault("IPC"));
    bool any_near = false;
    for (const int peer : request.peers) {
        if (on_node(c.world(), c.rank(), peer)) {
            any_near = any_near || peer != c.rank() || c.ranks() == 1;
            skip_if(c.world().unreachable_gpu(c.rank(), peer));
        }
    }
    if (c.team().maximum({any_near ? 1.0 : 0.0})[0] == 0) {
        throw Skip(SkipCode::unsupported, "CUDA IPC works within a node, and every peer is on another",
                   "put two ranks on one node, or use another path");
    }
}

std::unique_ptr<Exchange> within_node(Team& team, const Messages& messages,
                                      const std::function<std::unique_ptr<Exchange>(const Messages&)>& make) {
    Messages near{.tuning = messages.tuning};
    Messages far;
    bool direct = true;
    for (const auto list : {&Messages::sends, &Messages::receives}) {
        for (const Message& message : messages.*list) {
            const bool is_near = on_node(team.world(), team.rank(), message.peer);
            ((is_near ? near : far).*list).push_back(message);
            direct = direct && (is_near || !direct_path.supports(*message.buffer.kind, *message.buffer.kind));
        }
    }
    if (far.sends.empty() && far.receives.empty()) {
        return make(near);
    }
    const Path& path = direct ? direct_path : staged_path;
    team.transfer_log().off_node = path.name;
    return std::make_unique<Both>(make(near), path.make(team, far));
}

const char* transport_to(const Team& team, int peer) { return peer == team.rank() ? "self" : "cuda_ipc"; }

SkipReason unshareable(const MemoryKind& kind) {
    return SkipReason{SkipCode::unsupported,
                      fmt::format("CUDA IPC shares only what cudaMalloc gave, and not {} memory", kind.name),
                      "use device memory, or another path"};
}

}  // namespace gpupath
