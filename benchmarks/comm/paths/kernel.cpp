// A kernel stores into the peers' memory and signals them. The host only queues it.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/comm/paths/peer_memory.hpp"
#include "benchmarks/harness/team.hpp"
#include "benchmarks/machine/world.hpp"

namespace gpupath {
namespace {

using kernels::Halt;

// No kernel may wait for ever, since nothing else could end it.
constexpr std::uint64_t timeout_seconds = 30;

// A flag in pinned memory that ends every wait in this process's kernels.
class KernelTimeout final : public gpu::StreamTimeout {
  public:
    explicit KernelTimeout(Team& team) : team_(team) { *word() = Halt::no; }

    // All exchanges that exist at a time share one, since they may share a stream.
    static std::shared_ptr<KernelTimeout> shared(Team& team) {
        static std::weak_ptr<KernelTimeout> current;
        std::shared_ptr<KernelTimeout> timeout = current.lock();
        current = timeout = timeout ? timeout : std::make_shared<KernelTimeout>(team);
        return timeout;
    }

    [[nodiscard]] volatile Halt* word() const { return memory_.as<Halt>(); }

    void while_waiting() override {
        try {
            team_.throw_if_peer_stopped();
        } catch (...) {
            *word() = Halt::asked;
            throw;
        }
    }

    void after_waiting() override {
        if (*word() == Halt::timed_out) {
            throw std::runtime_error(
                fmt::format("a kernel waited {} s for a peer that stopped answering", timeout_seconds));
        }
    }

  private:
    Team& team_;
    Buffer memory_ = pinned_memory.allocate(sizeof(Halt));
};

template <class T>
Buffer on_device(const std::vector<T>& items) {
    Buffer buffer = device_memory.allocate(items.size() * sizeof(T));
    gpu::Stream stream;
    stream.copy(buffer.device, items.data(), buffer.bytes);
    stream.wait();
    return buffer;
}

// A link for each peer, without its signals yet.
std::map<int, kernels::Link> links_of(const Messages& messages) {
    std::map<int, kernels::Link> links;
    for (const Message& message : messages.sends) {
        links[message.peer].sends = true;
    }
    for (const Message& message : messages.receives) {
        links[message.peer].receives = true;
    }
    return links;
}

// Each peer's signals are shared as if they were one more message from it.
Messages with_signals(Messages messages) {
    const auto links = links_of(messages);
    if (links.size() > kernels::most_links) {
        throw Skip(SkipCode::unsupported, "a kernel signals at most 256 peers", "start fewer ranks on a node");
    }
    const Buffer signals = on_device(std::vector<kernels::Signals>(links.size()));
    std::size_t offset = 0;
    for (const auto& [peer, link] : links) {
        const Message message{peer, signals.slice(offset, sizeof(kernels::Signals))};
        messages.sends.push_back(message);
        messages.receives.push_back(message);
        offset += sizeof(kernels::Signals);
    }
    return messages;
}

class Kernel final : public Exchange, public DeviceSide {
  public:
    Kernel(Team& team, const Messages& messages)
        : shared_(with_signals(messages)), peers_(team, shared_), timeout_(KernelTimeout::shared(team)) {
        std::vector<kernels::Store> stores;
        for (const Message& message : messages.sends) {
            stores.push_back({message.buffer.device, target(stores.size()), message.buffer.bytes, tiles_});
            tiles_ += (message.buffer.bytes + kernels::tile_bytes - 1) / kernels::tile_bytes;
        }
        stores_ = on_device(stores);

        const World& world = team.world();
        std::vector<kernels::Link> links;
        bool one_gpu = true;
        for (auto [peer, link] : links_of(messages)) {
            const std::size_t index = stores.size() + links.size();
            link.own = shared_.sends[index].buffer.as<kernels::Signals>();
            link.theirs = reinterpret_cast<kernels::Signals*>(target(index));
            links.push_back(link);
            team.transfer_log().transports.insert({transport_to(team, peer), "stores into the peer's memory"});
            one_gpu = one_gpu && world.locality(team.rank(), peer, true) == "same-gpu";
        }
        links_ = on_device(links);

        const auto& gpu = world.ranks[team.rank()].gpu;
        const std::size_t room = gpu ? gpu->multiprocessors * kernels::blocks_per_multiprocessor : 0;
        endpoint_ = {
            .links = links_.as<kernels::Link>(),
            .link_count = static_cast<int>(links.size()),
            .blocks_done = blocks_done_.as<unsigned>(),
            .halt = timeout_->word(),
            .timeout_ns = timeout_seconds * 1'000'000'000,
            .use = 1,
            .most_blocks = static_cast<unsigned>(std::max<std::size_t>(1, room / world.on_gpu_of(team.rank()).size())),
            .one_gpu = one_gpu};
    }

    // Work is left on a stream only when the case is given up.
    ~Kernel() override {
        if (std::uncaught_exceptions() > 0) {
            *timeout_->word() = Halt::asked;
        }
        gpu::runtime().drain();
    }

    void start(gpu::Stream& stream) override {
        if (endpoint_.link_count > 0) {
            const auto [endpoint, handle] = launch(stream, 1);
            kernels::cuda_peer().exchange(endpoint, stores_.as<kernels::Store>(),
                                          static_cast<int>(stores_.bytes / sizeof(kernels::Store)), tiles_, handle);
        }
    }

    void wait(gpu::Stream& /*stream*/) override {}

    DeviceSide* device_side() override { return this; }

    [[nodiscard]] std::byte* target(std::size_t send) const override { return peers_.targets[send]; }

    Launch launch(gpu::Stream& stream, unsigned uses) override {
        const Launch next{endpoint_, stream.handle(timeout_)};
        endpoint_.use += uses;
        return next;
    }

  private:
    Messages shared_;
    PeerMemory peers_;
    std::shared_ptr<KernelTimeout> timeout_;
    Buffer blocks_done_ = on_device(std::vector<unsigned>(1));
    Buffer stores_;
    Buffer links_;
    std::size_t tiles_ = 0;
    kernels::Endpoint endpoint_{};
};

MaybeSkip supports(const MemoryKind& from, const MemoryKind& to) {
    if (from.ipc_shareable && to.ipc_shareable) {
        return {};
    }
    return unshareable(to.ipc_shareable ? from : to);
}

std::unique_ptr<Exchange> make(Team& team, const Messages& messages) {
    return within_node(team, messages, [&](const Messages& near) { return std::make_unique<Kernel>(team, near); });
}

}  // namespace

extern const Path kernel_path{.name = "kernel",
                              .host_copies = 0,
                              .supports = supports,
                              .make = make,
                              .prepare = need_peer_access,
                              .queued = true,
                              .has_device_side = true};

}  // namespace gpupath
