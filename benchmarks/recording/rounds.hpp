// A round times each stage alone and then the whole stream, so that all meet the same conditions.
#pragma once

#include "benchmarks/recording/rig.hpp"

namespace gpupath::recording {

struct Experiment {
    std::vector<std::uint64_t> blocks;  // by stream
    // The disk with no checksums and no index, for at most about that long.
    std::function<Pass(double seconds)> disk;
    // From end to end, and checked. No round follows the `last`.
    std::function<Pass(Fault, bool last)> whole;
};

// Plays rounds until the median is stable or the budget ends, and reports them.
void measure(Case& c, Rig& rig, const Experiment& experiment, const std::filesystem::path& store);

// For `Experiment::disk`.
std::uint64_t run_disk_alone(Lane& lane, const File& file, bool writing, std::uint64_t blocks, double seconds);

}  // namespace gpupath::recording
