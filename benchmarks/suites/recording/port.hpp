#pragma once

#include <optional>

#include "benchmarks/comm/link/link.hpp"

namespace gpupath::recording {

// Each end of a link sends the other one increasing counter. Only its latest value is sent.
class Port {
  public:
    Port(Link& link, int peer, Watchdog& watchdog);

    [[nodiscard]] Link& link() const { return link_; }
    [[nodiscard]] int peer() const { return peer_; }

    // Both counts start from 0.
    void open();
    void publish(std::uint64_t count) { own_count_ = count; }
    [[nodiscard]] std::uint64_t peer_count() const { return peer_count_; }
    // Called at the end of each pass of a polling loop. If nothing `moved`, it sleeps: only briefly if the caller
    // `awaits` a disk or a GPU, which cannot wake it.
    void turn(bool moved, bool awaits);
    // Serves the peer until that closes too.
    void close();

  private:
    bool exchange();

    Link& link_;
    int peer_;
    Watchdog& watchdog_;
    Buffer outgoing_;
    Buffer incoming_;
    std::optional<TransferId> sending_;
    std::optional<TransferId> receiving_;
    std::uint64_t own_count_ = 0;
    std::uint64_t sent_count_ = 0;
    std::uint64_t peer_count_ = 0;
};

}  // namespace gpupath::recording
