#include "benchmarks/comm/link/remote_region.hpp"

namespace gpupath {

RemoteRegion::RemoteRegion(Link& link, int owner, const Buffer& memory) : link_(link), owner_(owner) {
    Team& team = link.team_;
    const bool owns = team.rank() == owner;
    const std::string key = team.gather(owns ? link.worker_->expose(memory) : "").at(owner);
    const Team::Values gathered =
        team.maximum({owns ? static_cast<double>(memory.bytes) : 0, owns && memory.kind->on_device ? 1.0 : 0.0});
    bytes_ = static_cast<std::size_t>(gathered[0]);
    on_device_ = gathered[1] != 0;
    if (link.connections_.contains(owner)) {
        region_ = link.worker_->attach(link.connections_[owner], key);
    }
}

RemoteRegion::RemoteRegion(Link& link, int owner, const std::string& key, std::size_t bytes)
    : link_(link), owner_(owner), region_(link.worker_->attach(link.connections_.at(owner), key)), bytes_(bytes) {}

TransferId RemoteRegion::read(std::size_t offset, const Buffer& into) {
    if (region_ < 0) {
        throw std::logic_error("a remote region was read by a rank that has no link to its owner");
    }
    link_.read_.note(into, owner_, on_device_, region_);
    return link_.worker_->get(region_, offset, into);
}

}  // namespace gpupath
