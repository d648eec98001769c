#include "benchmarks/suites/recording/port.hpp"

namespace gpupath::recording {
namespace {

constexpr std::uint16_t count_tag = 1;
constexpr std::uint64_t closed = ~std::uint64_t{0};
constexpr double short_sleep_seconds = 50e-6;
constexpr double long_sleep_seconds = 1e-3;

}  // namespace

Port::Port(Link& link, int peer, Watchdog& watchdog)
    : link_(link),
      peer_(peer),
      watchdog_(watchdog),
      outgoing_(pageable_memory.allocate(sizeof own_count_)),
      incoming_(pageable_memory.allocate(sizeof peer_count_)) {}

void Port::open() { own_count_ = sent_count_ = peer_count_ = 0; }

bool Port::exchange() {
    bool moved = false;
    if (receiving_ && link_.done(*receiving_)) {
        receiving_.reset();
        peer_count_ = *incoming_.as<std::uint64_t>();
        moved = true;
    }
    if (!receiving_ && peer_count_ != closed) {
        receiving_ = link_.receive(incoming_, peer_, count_tag);
        moved = true;
    }
    if (sending_ && link_.done(*sending_)) {
        sending_.reset();
        moved = true;
    }
    if (!sending_ && sent_count_ != own_count_) {
        *outgoing_.as<std::uint64_t>() = sent_count_ = own_count_;
        sending_ = link_.send(outgoing_, peer_, count_tag);
        moved = true;
    }
    return moved;
}

void Port::turn(bool moved, bool awaits) {
    moved = exchange() || moved;
    if (link_.progress() || moved) {
        watchdog_.beat();
    } else {
        link_.sleep(awaits ? short_sleep_seconds : long_sleep_seconds);
    }
}

void Port::close() {
    publish(closed);
    while (peer_count_ != closed || sent_count_ != closed || sending_) {
        turn(false, false);
    }
}

}  // namespace gpupath::recording
