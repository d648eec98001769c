#include "benchmarks/comm/link/link.hpp"

#include <exception>

#include "benchmarks/base/errors.hpp"

namespace gpupath {
namespace {

constexpr unsigned polls_between_stop_checks = 4096;
// Stop messages and `interrupt` do not wake a sleeping thread, so it sleeps only briefly.
constexpr double longest_sleep_seconds = 0.01;
constexpr std::uint32_t handshake_tag = 1U << 16;

std::uint64_t tag_of(int sender, std::uint32_t tag) { return static_cast<std::uint64_t>(sender) << 32 | tag; }

}  // namespace

struct Link::Shared {
    std::unique_ptr<ucx::Worker> worker;
    bool left_early = false;

    explicit Shared(const std::string& device) : worker(ucx::open_worker(device)) {}
    ~Shared() {
        if (left_early) {
            worker->end_transfers();
        }
    }
    Shared(const Shared&) = delete;
    Shared& operator=(const Shared&) = delete;
};

Link::Link(Team& team, const std::vector<int>& peers, const std::string& device)
    : team_(team), shared_(std::make_shared<Shared>(device)), worker_(shared_->worker.get()) {
    team.abandoned().memory.push_back(shared_);
    // Marks the communicator as used, so that an unread stop message cannot reach the next case.
    team.messages();
    const std::vector<std::string> addresses = team.gather(worker_->address());

    // Connecting takes both sides, so it is finished here, where both are.
    const Buffer nothing = pageable_memory.allocate(0);
    std::vector<TransferId> handshakes;
    for (const int peer : peers) {
        connections_[peer] = worker_->connect(addresses.at(peer));
        handshakes.push_back(worker_->receive(tag_of(peer, handshake_tag), nothing));
        handshakes.push_back(worker_->send(connections_[peer], tag_of(team.rank(), handshake_tag), nothing));
    }
    for (const TransferId handshake : handshakes) {
        wait(handshake, Idle::sleep);
    }
}

Link::~Link() { shared_->left_early = std::uncaught_exceptions() > 0; }

int Link::connect(const std::string& address) {
    const int peer = team_.size() + static_cast<int>(connections_.size());
    connections_[peer] = worker_->connect(address);
    return peer;
}

TransferId Link::send(const Buffer& buffer, int peer, std::uint16_t tag) {
    sent_.note(buffer, peer);
    return worker_->send(connections_.at(peer), tag_of(team_.rank(), tag), buffer);
}

TransferId Link::receive(const Buffer& buffer, int peer, std::uint16_t tag) {
    received_.note(buffer, peer);
    return worker_->receive(tag_of(peer, tag), buffer);
}

bool Link::progress() {
    if (interrupted_.load(std::memory_order_relaxed)) {
        throw PeerStopped();
    }
    if (++polls_ >= polls_between_stop_checks) {
        polls_ = 0;
        if (std::this_thread::get_id() == main_thread_) {
            team_.throw_if_peer_stopped();
        }
    }
    return worker_->progress();
}

void Link::sleep(double seconds) {
    worker_->sleep(std::min(seconds, longest_sleep_seconds));
    polls_ += polls_between_stop_checks / 8;
}

void Link::wait(TransferId id, Idle idle) {
    wait_until([&] { return done(id); }, idle);
}

void Link::wait_until(const std::function<bool()>& ready, Idle idle) {
    while (!ready()) {
        if (!progress() && idle == Idle::sleep) {
            sleep(longest_sleep_seconds);
        }
    }
}

}  // namespace gpupath
