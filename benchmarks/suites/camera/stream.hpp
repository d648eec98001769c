#pragma once

#include <memory>
#include <optional>

#include "benchmarks/harness/case.hpp"
#include "benchmarks/suites/camera/client.hpp"
#include "benchmarks/suites/camera/server.hpp"

namespace gpupath::camera {

// One rank's part in a case: rank 0 is the server and the others are clients, or with a camera outside the job all are.
// The constructor and every function that does not say otherwise are collective.
class Stream {
  public:
    explicit Stream(Case& c);

    [[nodiscard]] const Layout& layout() const { return layout_; }
    [[nodiscard]] int clients() const { return c_.ranks() - (external_ ? 0 : 1); }
    [[nodiscard]] bool free_running() const { return period_ == 0; }
    // Not collective. Null on the ranks that are the other.
    [[nodiscard]] Client* client() const { return client_.get(); }
    [[nodiscard]] Server* server() const { return server_.get(); }

    // Holds a free-running camera to twice the rate of a client that takes this long for a frame.
    void pace(double seconds_per_frame) { pace_ = seconds_per_frame / 2; }
    // At that pace or the set period, right before the first round of a batch.
    void start_camera();
    // A round is one pull by each client. The server stays in it until all have called `end_round`.
    Client::Usage round(std::size_t frames, Start start, bool last);
    void end_round();

    // Records the evidence.
    void conclude();

  private:
    void connect_to_rank_0();
    void connect_to_external();
    void send_pace(double lasts_seconds);

    Case& c_;
    bool external_;
    double period_;
    double pace_ = 0.05;  // slow enough for any link
    Layout layout_;
    Link link_;
    int peer_ = 0;
    std::optional<RemoteRegion> ring_;
    std::unique_ptr<Camera> camera_;
    std::unique_ptr<Server> server_;
    std::unique_ptr<Channel> channel_;
    std::unique_ptr<Client> client_;
};

}  // namespace gpupath::camera
