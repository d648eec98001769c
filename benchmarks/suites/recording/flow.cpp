#include "benchmarks/suites/recording/flow.hpp"

#include <algorithm>
#include <deque>

#include "benchmarks/harness/sampler.hpp"

namespace gpupath::recording {
namespace {

constexpr std::uint16_t block_tag = 2;

// Transfers of consecutive blocks.
class Transfers {
  public:
    explicit Transfers(const Flow& flow) : flow_(flow) {}

    [[nodiscard]] std::uint64_t started() const { return done_ + open_.size(); }

    template <class Start>
    void start(Start transfer) {
        const bool left_out = flow_.fault == Fault::stale && started() + 1 == flow_.blocks;
        open_.push_back(left_out ? TransferId{} : transfer(started()));
    }

    std::uint64_t done() {
        for (; !open_.empty() && flow_.port.link().done(open_.front()); ++done_) {
            open_.pop_front();
        }
        return done_;
    }

  private:
    const Flow& flow_;
    std::deque<TransferId> open_;
    std::uint64_t done_ = 0;
};

}  // namespace

// Each turn takes one block through each step, so that it is still in the cache for the next.
void send_blocks(const Flow& flow, Stage& source) {
    Port& port = flow.port;
    const bool sends = flow.region == nullptr;
    Transfers transfers(flow);
    std::uint64_t started = 0;
    for (std::uint64_t ready = 0; (sends ? transfers.done() : ready) < flow.blocks;) {
        const std::uint64_t before = started + ready;
        const bool slot_free = !sends || started < transfers.done() + flow.ring.depth();
        if (slot_free && started < std::min(port.peer_count(), flow.blocks)) {
            source.start(started++);
        }
        ready = source.done();
        while (sends && transfers.started() < ready) {
            transfers.start(
                [&](std::uint64_t n) { return port.link().send(flow.ring.slot(n), port.peer(), block_tag); });
        }
        port.publish(sends ? 0 : ready);
        port.turn(started + ready != before, ready < started);
    }
}

void receive_blocks(const Flow& flow, Stage& sink) {
    Port& port = flow.port;
    const Ring& ring = flow.ring;
    Transfers transfers(flow);
    std::uint64_t started = 0;
    for (std::uint64_t done = 0; done < flow.blocks;) {
        const std::uint64_t before = transfers.started() + started + done;
        const std::uint64_t room = std::min(done + ring.depth(), flow.blocks);
        if (flow.region == nullptr) {
            while (transfers.started() < room) {
                transfers.start(
                    [&](std::uint64_t n) { return port.link().receive(ring.slot(n), port.peer(), block_tag); });
            }
        } else if (transfers.started() < std::min({port.peer_count(), room, started + ring.depth() / 2})) {
            // Messages with the sender's count queue behind the reads. Only half the ring is read ahead, to leave time
            // for them.
            transfers.start([&](std::uint64_t n) { return flow.region->read(ring.offset(n), ring.slot(n)); });
        }
        port.publish(room);
        if (started < transfers.done()) {
            if (flow.fault == Fault::corrupt && started + 1 == flow.blocks) {
                ring.slot(started).corrupt(0);
            }
            sink.start(started++);
        }
        done = sink.done();
        port.turn(transfers.started() + started + done != before, done < started);
    }
    sink.finish();
}

std::uint64_t run_alone(Port& port, Stage& stage, std::size_t depth, std::uint64_t blocks, double seconds) {
    const Clock::time_point begin = Clock::now();
    std::uint64_t started = 0;
    for (std::uint64_t done = 0; done < blocks;) {
        const std::uint64_t before = started + done;
        if (started < std::min(done + depth, blocks)) {
            stage.start(started++);
        }
        done = stage.done();
        const double elapsed = seconds_since(begin);
        if (elapsed > seconds && started >= depth) {
            blocks = started;
        }
        if (started + done != before) {
            port.publish(static_cast<std::uint64_t>(10 * elapsed));  // for the peer's watchdog
        }
        port.turn(started + done != before, true);
    }
    stage.finish();
    return blocks;
}

}  // namespace gpupath::recording
