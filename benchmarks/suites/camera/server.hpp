#pragma once

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "benchmarks/comm/link/link.hpp"
#include "benchmarks/suites/camera/protocol.hpp"
#include "benchmarks/suites/camera/ring.hpp"

namespace gpupath::camera {

// Runs the camera and answers its clients, on one thread.
class Server {
  public:
    struct Usage {
        double seconds = 0;
        double cpu_seconds = 0;
        double answering_seconds = 0;  // of the CPU: in turns that moved something, without the camera
        double making_seconds = 0;
        std::uint64_t frames = 0;

        // How the camera held the figures back, or an empty string. With a period of 0 its rate is not judged.
        [[nodiscard]] std::string slowness(double period_us, bool by_request) const;
    };

    Server(Link& link, Camera& camera, const std::vector<int>& clients);

    // Until every client has said `done` once more.
    void serve();
    Usage take_usage() { return std::exchange(usage_, {}); }

  private:
    struct Reply {
        std::uint64_t frame;
        TransferId sent;
    };
    struct ClientState {
        int rank;
        Buffer ask;
        TransferId asked;
        Cursor cursor = {};
        std::uint64_t waiting = 0;  // requests
        std::deque<Reply> replies = {};
        std::uint64_t rounds = 0;
    };

    bool answer(ClientState& client);

    Link& link_;
    Camera& camera_;
    std::vector<ClientState> clients_;
    std::uint64_t rounds_ = 0;
    Usage usage_;
};

}  // namespace gpupath::camera
