// A round times each stage alone and then the whole stream, so that all meet the same conditions.
#pragma once

#include "benchmarks/suites/recording/stream_set.hpp"

namespace gpupath::recording {

struct Experiment {
    std::vector<std::uint64_t> blocks;  // by stream
    // The disk with no checksums and no index, for at most about that long.
    std::function<Pass(double seconds)> disk;
    // From end to end, and checked. No round follows the `last`.
    std::function<Pass(Fault, bool last)> whole;
};

// Runs rounds until the median is stable or the budget ends, and reports them.
void measure(Case& c, StreamSet& stream_set, const Experiment& experiment, const std::filesystem::path& store);

// For `Experiment::disk`.
std::uint64_t run_disk_alone(StreamEndpoint& endpoint, const File& file, bool writing, std::uint64_t blocks,
                             double seconds);

}  // namespace gpupath::recording
