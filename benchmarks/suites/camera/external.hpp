// A camera that is no rank of the job: the process behind the TANGO device, and what it tells its clients.
#pragma once

#include <string>
#include <vector>

#include "benchmarks/suites/camera/ring.hpp"

namespace gpupath::camera {

// One line of text, which the device hands on as it is.
struct Announcement {
    Layout layout;
    std::int64_t period;  // in microseconds
    std::string address;  // of the UCX worker
    std::string key;      // of the ring

    [[nodiscard]] std::string text() const;
    // Nothing if it is not such a line, or if any of it has changed on the way.
    static std::optional<Announcement> parse(const std::string& text);
};

// For Benchmark::fresh_process. The arguments are the descriptor of a file for the ring, the seed, and optionally a
// network device. Prints "ready" and the announcement, or "without" and why there is no fast channel; then runs the
// camera until its standard input ends.
std::vector<double> serve_external(const Params& params, const std::vector<std::string>& arguments);

}  // namespace gpupath::camera
