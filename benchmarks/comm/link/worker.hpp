// A UCX context and worker of our own, behind an interface so that the rest compiles without UCX's headers.
// It knows nothing of ranks; link.hpp joins the workers of a team.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "benchmarks/memory/buffer.hpp"

namespace gpupath::ucx {

// Identifies a transfer. The default value counts as complete.
enum class TransferId : std::uint64_t {};

// For one thread at a time. Each call throws on an error, naming the UCX function. The buffer of a transfer is kept
// alive until it is done.
class Worker {
  public:
    virtual ~Worker() = default;

    // Bytes for another worker's `connect`, which returns a number for that peer.
    virtual std::string address() = 0;
    virtual int connect(const std::string& address) = 0;

    // Pageable memory that other processes of this node can map, so that their reads are plain copies.
    virtual Buffer allocate(std::size_t bytes) = 0;
    // Lets peers read the buffer for as long as this worker lives. Returns bytes for their `attach`, which returns a
    // number for the region.
    virtual std::string expose(const Buffer&) = 0;
    virtual int attach(int peer, const std::string& key) = 0;
    // Whether UCX has mapped the region into this process (ucp_rkey_ptr), so that `get` is such a copy.
    [[nodiscard]] virtual bool mapped(int region) const = 0;

    virtual TransferId get(int region, std::size_t offset, const Buffer& into) = 0;
    virtual TransferId send(int peer, std::uint64_t tag, const Buffer&) = 0;
    virtual TransferId receive(std::uint64_t tag, const Buffer&) = 0;

    // Returns whether anything moved.
    virtual bool progress() = 0;
    // As of the latest `progress`.
    [[nodiscard]] virtual bool done(TransferId) const = 0;
    // Uses no CPU until there is something for `progress`, or the time is up.
    virtual void sleep(double seconds) = 0;
    // Cancels the open receives, and gives other open transfers a short time to end. Never throws.
    virtual void end_transfers() noexcept = 0;

    // The protocol tables that UCX has printed for this worker, and those that it holds, as in intercept.hpp.
    [[nodiscard]] virtual std::string printed_tables() const = 0;
    virtual std::string cached_tables() = 0;
};

// `device` is a network device as in UCX_NET_DEVICES, or empty for UCX's choice. Shared memory is not one, and stays
// in use. Throws a Skip where the build or the node has no UCX, or UCX has no such device.
std::unique_ptr<Worker> open_worker(const std::string& device);

}  // namespace gpupath::ucx
