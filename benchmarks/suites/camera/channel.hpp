// The ways in which a client gets a frame.
#pragma once

#include <memory>
#include <optional>

#include "benchmarks/comm/link/remote_region.hpp"
#include "benchmarks/suites/camera/protocol.hpp"
#include "benchmarks/suites/camera/ring.hpp"

namespace gpupath::camera {

class Channel {
  public:
    virtual ~Channel() = default;

    // While nothing is in flight.
    virtual void begin(Start start) = 0;
    // Starts to bring the next frame, unless the window is full or there is none yet.
    virtual bool fetch(const Buffer& into) = 0;
    // Of the oldest fetch, once it is over.
    virtual std::optional<Outcome> collect() = 0;
    // How long the client may sleep before it tries again, if UCX does not wake it.
    [[nodiscard]] virtual double longest_sleep() const { return 1; }
};

// `window` frames are in flight at most.
std::unique_ptr<Channel> request_channel(Link& link, int server, std::size_t window);
// While there is no new frame, it looks for one every `poll_seconds`.
std::unique_ptr<Channel> rma_channel(Link& link, RemoteRegion& ring, const Layout& layout, std::size_t window,
                                     double poll_seconds);
// The ceiling: memcpy from a ring of the client's own, which no camera disturbs.
std::unique_ptr<Channel> memcpy_channel(const Layout& layout);

}  // namespace gpupath::camera
