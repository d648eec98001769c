#pragma once

#include <optional>

#include "benchmarks/paths/link.hpp"

namespace gpupath::recording {

// Each end of a link keeps the other informed of one rising count. Counts that are overtaken are never sent.
class Port {
  public:
    Port(Link& link, int peer, Watchdog& watchdog);

    [[nodiscard]] Link& link() const { return link_; }
    [[nodiscard]] int peer() const { return peer_; }

    // Both counts start from 0.
    void open();
    void tell(std::uint64_t count) { own_ = count; }
    [[nodiscard]] std::uint64_t heard() const { return heard_; }
    // Ends each turn of a loop. If nothing `moved`, it sleeps: only briefly if the caller `awaits` a disk or a GPU,
    // which cannot wake it.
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
    std::optional<Ticket> sending_;
    std::optional<Ticket> receiving_;
    std::uint64_t own_ = 0;
    std::uint64_t told_ = 0;
    std::uint64_t heard_ = 0;
};

}  // namespace gpupath::recording
