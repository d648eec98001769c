// Device memory goes through the host, so MPI needs no CUDA support.
//
// staged:      device <-> pinned buffer <-> MPI                        (GPUDirect v1)
// staged-copy: device <-> pinned buffer <-> the network's buffer <-> MPI   (the way before it)
//
// A message that is in host memory already goes to MPI as it is.
#include <algorithm>
#include <cstring>
#include <optional>

#include "benchmarks/paths/requests.hpp"
#include "benchmarks/paths/staging.hpp"

namespace gpupath {
namespace {

// From here on, sending a message while the next is still being copied gains more than its event costs.
constexpr std::size_t bytes_worth_an_event = std::size_t{64} * 1024;
// Copies of about 20 us, which is well above the cost of a second stream.
constexpr std::size_t bytes_worth_a_stream = std::size_t{1} << 20;

struct Leg {
    Message message;
    Buffer pinned;
    Buffer network;  // what MPI is given
    std::optional<gpu::Event> copied = {};
    std::size_t mark = 0;
    bool repeat = false;  // the leg before has staged these bytes, for another peer

    [[nodiscard]] bool staged() const { return message.buffer.kind->on_device && !repeat; }
    [[nodiscard]] bool has_two_buffers() const { return network.host != pinned.host && !repeat; }
};

std::vector<Leg> legs_for(const std::vector<Message>& messages, bool host_copy) {
    const std::vector<Buffer> pinned = stand_ins(messages, pinned_memory);
    const std::vector<Buffer> network = host_copy ? stand_ins(messages, pageable_memory) : pinned;
    std::vector<Leg> legs;
    legs.reserve(messages.size());
    for (std::size_t i = 0; i < messages.size(); ++i) {
        legs.push_back({messages[i], pinned[i], network[i]});
    }
    return legs;
}

// A buffer that goes to several peers is staged once.
std::vector<Leg> send_legs_for(const std::vector<Message>& messages, bool host_copy) {
    std::vector<Leg> legs = legs_for(messages, host_copy);
    for (std::size_t i = 1; i < legs.size(); ++i) {
        if (repeats(messages[i], messages[i - 1])) {
            legs[i] = {
                .message = messages[i], .pinned = legs[i - 1].pinned, .network = legs[i - 1].network, .repeat = true};
        }
    }
    return legs;
}

class Staged final : public Exchange {
  public:
    Staged(Team& team, const Messages& messages, bool host_copy)
        : sends_(send_legs_for(messages.sends, host_copy)),
          receives_(legs_for(messages.receives, host_copy)),
          requests_(team) {
        // Nothing can arrive before the peer has copied its first message.
        std::size_t later_bytes = 0;
        for (Leg& leg : sends_) {
            requests_.keep(leg.network);
            later_bytes += leg.staged() && &leg != &sends_.front() ? leg.pinned.bytes : 0;
            if (leg.staged() && leg.pinned.bytes >= bytes_worth_an_event && &leg != &sends_.back()) {
                leg.copied.emplace();
            }
        }
        for (const Leg& leg : receives_) {
            requests_.keep(leg.network);
        }
        if (later_bytes >= bytes_worth_a_stream && std::ranges::any_of(receives_, &Leg::staged)) {
            inward_.enable();
            if (sends_.back().staged()) {
                sends_.back().copied.emplace();
            }
        }
    }

    void start(gpu::Stream& stream) override {
        landed_ = 0;
        inward_.follow(stream);
        for (Leg& leg : receives_) {
            if (!leg.staged()) {
                stream.wait();
            }
            leg.mark = requests_.receive(leg.network, leg.message.peer);
        }
        for (Leg& leg : sends_) {
            if (leg.staged() && leg.pinned.bytes > 0) {
                stream.copy(leg.pinned.host, leg.message.buffer.device, leg.pinned.bytes);
            }
            if (leg.copied) {
                leg.copied->record(stream);
            }
        }
        for (Leg& leg : sends_) {
            await_copy(leg, stream);
            if (leg.has_two_buffers()) {
                std::memcpy(leg.network.host, leg.pinned.host, leg.pinned.bytes);
            }
            requests_.send(leg.network, leg.message.peer);
        }
    }

    void wait(gpu::Stream& stream) override {
        while (landed_ < receives_.size()) {
            requests_.await_receives(receives_[landed_].mark);
            land_next(stream);
        }
        requests_.await_all();
        inward_.wait();
        stream.wait();
    }

  private:
    // Meanwhile, what has arrived goes to the GPU.
    void await_copy(Leg& leg, gpu::Stream& stream) {
        if (!leg.copied) {
            stream.wait();
            return;
        }
        while (inward_.enabled() && landed_ < receives_.size() && !leg.copied->done()) {
            if (requests_.arrived(receives_[landed_].mark)) {
                land_next(stream);
            }
        }
        leg.copied->wait();
    }

    void land_next(gpu::Stream& stream) {
        const Leg& leg = receives_[landed_++];
        if (leg.has_two_buffers()) {
            std::memcpy(leg.pinned.host, leg.network.host, leg.pinned.bytes);
        }
        if (leg.staged() && leg.pinned.bytes > 0) {
            inward_.or_else(stream).copy(leg.message.buffer.device, leg.pinned.host, leg.pinned.bytes);
        }
    }

    std::vector<Leg> sends_;
    std::vector<Leg> receives_;
    SecondStream inward_;
    std::size_t landed_ = 0;
    Requests requests_;
};

template <bool HostCopy>
std::unique_ptr<Exchange> make(Team& team, const Messages& messages) {
    return std::make_unique<Staged>(team, messages, HostCopy);
}

}  // namespace

const Path staged_path{.name = "staged", .host_copies = 1, .supports = staging_problem, .make = make<false>};
const Path staged_copy_path{.name = "staged-copy", .host_copies = 2, .supports = staging_problem, .make = make<true>};

}  // namespace gpupath
