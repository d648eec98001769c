// A UCX connection of its own between ranks, beside MPI's, for streams: tagged messages here, and one-sided reads in
// remote_region.hpp. Both take the same transports.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "benchmarks/comm/link/worker.hpp"
#include "benchmarks/harness/team.hpp"

namespace gpupath {

class Case;
using ucx::TransferId;

// The largest read, send or receive on a link. The evidence describes this one.
struct LargestTransfer {
    std::size_t bytes = 0;
    int peer = 0;
    bool on_device = false;
    bool peer_on_device = false;
    int region = -1;

    void note(const Buffer& buffer, int other, bool other_on_device = false, int from_region = -1) {
        if (buffer.bytes > bytes) {
            *this = {buffer.bytes, other, buffer.kind->on_device, other_on_device, from_region};
        }
    }
};

// The calls marked collective are for the main thread of every rank, while no other thread uses the link. The rest
// may come from any one thread at a time, which must have selected the GPU if it touches device memory.
//
// A peer's messages, and those of its reads that UCX emulates, move only while this side is in `progress` or a wait.
// So stay there until the peer has said that it is done, and only then go to a barrier.
class Link {
  public:
    // How a wait passes the time. Sleeping leaves the CPU free, and adds the time to wake.
    enum class Idle : bool { spin, sleep };

    // Collective. Peers list each other. `device` holds this end to one network device, such as mlx5_0:1 or eth1.
    // Throws a Skip where there is no UCX, or no such device.
    Link(Team& team, const std::vector<int>& peers, const std::string& device = {});
    // The connections, and all memory that is exposed or in flight, last until every rank has left the case.
    ~Link();
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;

    // Adds a peer that is no rank, by its worker's address, and returns the number that stands for it.
    int connect(const std::string& address);

    // Pageable memory to expose. On one node it is read by a plain copy, and other host memory by a system call.
    [[nodiscard]] Buffer allocate(std::size_t bytes) { return worker_->allocate(bytes); }

    // Messages with one tag arrive in order. One may be shorter than the buffer that receives it.
    TransferId send(const Buffer& buffer, int peer, std::uint16_t tag);
    TransferId receive(const Buffer& buffer, int peer, std::uint16_t tag);

    // Returns whether anything moved. Throws PeerStopped on the main thread once a peer has left the case, and on any
    // thread after `interrupt`.
    bool progress();
    // As of the latest `progress`.
    [[nodiscard]] bool done(TransferId id) const { return worker_->done(id); }
    // For a loop of one's own, when `progress` moved nothing: until UCX has work, or at most that long.
    void sleep(double seconds);
    void wait(TransferId id, Idle idle = Idle::spin);
    void wait_until(const std::function<bool()>& ready, Idle idle = Idle::spin);

    // The only call that is safe while another thread uses the link. Only the main thread receives stop messages. So it
    // calls Team::throw_if_peer_stopped while it waits for the other thread, and calls this before it joins that thread
    // after an error.
    void interrupt() { interrupted_ = true; }

  private:
    friend class RemoteRegion;
    friend void record_links(Case&, const std::vector<Link*>&);

    struct Shared;

    Team& team_;
    std::shared_ptr<Shared> shared_;
    ucx::Worker* worker_;
    std::map<int, int> connections_;  // by rank
    std::thread::id main_thread_ = std::this_thread::get_id();
    std::atomic<bool> interrupted_ = false;
    unsigned polls_ = 0;
    LargestTransfer read_;
    LargestTransfer sent_;
    LargestTransfer received_;
};

// Collective, after the transfers, with as many links on each rank. Records how the largest read or message of each
// link and rank went: `transport`, `protocol`, `lanes` and `locality`, and for reads `emulated`, which is yes where the
// owner's CPU had to answer.
void record_links(Case& c, const std::vector<Link*>& links);

}  // namespace gpupath
