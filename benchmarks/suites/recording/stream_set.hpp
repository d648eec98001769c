// The streams of a case. Each has a link of its own and a thread at each end.
#pragma once

#include "benchmarks/harness/case.hpp"
#include "benchmarks/suites/recording/channel.hpp"
#include "benchmarks/suites/recording/flow.hpp"
#include "benchmarks/suites/recording/transform.hpp"

namespace gpupath::recording {

inline constexpr int processor_rank = 0;
inline constexpr int recorder_rank = 1;

// The size of a stream's ring at each end.
std::size_t ring_bytes(std::size_t block);
// The warning for a rank with fewer CPUs than streams. One that it shares counts as a fraction.
std::string too_few_cpus(std::size_t streams, double cpus);

// One end of one stream.
struct StreamEndpoint {
    StreamEndpoint(Case& c, std::size_t number, std::size_t block, kernels::Direction direction);

    std::size_t number;
    Link link;
    Port port;
    std::unique_ptr<Transform> transform;  // on the processor
    std::unique_ptr<Disk> disk;            // on the recorder
    Ring ring;                             // which the link fills or empties
    std::unique_ptr<RemoteRegion> region;  // in a playback

    Flow flow(std::uint64_t blocks, Fault fault) { return {port, ring, region.get(), blocks, fault}; }
    void clear_ring() const;
};

// One job on all streams at once, by the clock of one rank.
struct Pass {
    std::vector<double> bytes;  // by stream
    std::vector<double> seconds;
    std::array<double, 2> busy_cpus{};  // by rank

    // All streams' bytes, in the time of the slowest.
    [[nodiscard]] double seconds_per_byte() const;
};

class StreamSet {
  public:
    // Returns how many blocks it did.
    using Job = std::function<std::uint64_t(StreamEndpoint&)>;

    // Forward is a recording. Collective, as are the others.
    StreamSet(Case& c, std::size_t streams, std::size_t block, kernels::Direction direction);

    [[nodiscard]] std::deque<StreamEndpoint>& endpoints() { return endpoints_; }
    [[nodiscard]] int receiver() const { return receiver_; }
    [[nodiscard]] std::size_t block() const { return block_; }

    // `job` runs on `rank`, which keeps the time, and `peers_job` on the other.
    Pass run(int rank, const Job& job, const Job& peers_job = {});
    // Throws unless, in each stream, nothing wrong was found and both ends saw the same sum.
    void check(const std::vector<kernels::Findings>& own, const char* what);

  private:
    void on_threads(const std::function<void(StreamEndpoint&)>& work);

    Case& c_;
    std::size_t block_;
    int receiver_;
    std::deque<StreamEndpoint> endpoints_;
};

}  // namespace gpupath::recording
