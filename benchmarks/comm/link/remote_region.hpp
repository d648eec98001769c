// Memory of one rank that its peers read: with ucp_get_nbx, or by a copy where it came from Link::allocate and UCX
// can map it into the reader.
//
// Over InfiniBand, RoCE and shared memory the owner does nothing. Elsewhere, as over TCP or between host and device
// memory on one node, UCX emulates the read with messages, which the owner answers in Link::progress.
#pragma once

#include "benchmarks/comm/link/link.hpp"

namespace gpupath {

class RemoteRegion {
  public:
    // Collective. `memory`, on the host or the device, counts only on `owner`. It stays exposed as long as the link.
    RemoteRegion(Link& link, int owner, const Buffer& memory);
    // Host memory of a peer from Link::connect, by the key that its worker gave.
    RemoteRegion(Link& link, int owner, const std::string& key, std::size_t bytes);

    [[nodiscard]] std::size_t bytes() const { return bytes_; }
    // On a peer of the owner: starts to fill `into` from `offset`. Reads in flight together end in any order.
    TransferId read(std::size_t offset, const Buffer& into);

  private:
    Link& link_;
    int owner_;
    int region_ = -1;
    std::size_t bytes_ = 0;
    bool on_device_ = false;
};

}  // namespace gpupath
