#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "benchmarks/base/axis.hpp"

namespace gpupath {

class Case;

// The bytes that one rank needs for one case.
struct Footprint {
    double host = 0;
    double device = 0;
    bool needs_gpu = false;

    Footprint& operator+=(const Footprint& other) {
        host += other.host;
        device += other.device;
        needs_gpu = needs_gpu || other.needs_gpu;
        return *this;
    }
};

// How many ranks a launcher starts unless it is told otherwise. `per_gpu` is at least 2.
enum class Ranks : std::uint8_t { one, pair, per_gpu };

struct Benchmark {
    std::string name;
    std::string summary;
    // The last axis is the size. It varies fastest.
    std::vector<Axis> axes;
    // Settings with one value, which choose how much is measured and so are no part of a case's identity.
    std::vector<Axis> options = {};
    // The columns of the table, and ReFrame's performance variables.
    std::vector<std::string> main_metrics;
    int min_ranks = 1;
    Ranks ranks = min_ranks > 1 ? Ranks::pair : Ranks::one;
    bool listed = true;

    // Sets axes that have no effect in this combination to a fixed value, so that duplicates can be dropped. Returns
    // why the combination is invalid, or an empty string.
    std::string (*normalise)(Params&, int ranks) = [](Params&, int) { return std::string(); };
    // A case that does not fit, or that lacks its GPU, is skipped before it runs.
    Footprint (*footprint)(const Params&, int ranks, int rank) = [](const Params&, int, int) { return Footprint(); };
    // Proportional to the time of an iteration, which is predicted from the previous size. With 0, no size is skipped
    // for being too slow.
    double (*cost)(const Params&) = [](const Params&) { return 0.0; };
    void (*run)(Case&);
    // What Case::in_fresh_process runs, with no MPI and no CUDA context.
    std::vector<double> (*fresh_process)(const Params&, const std::vector<std::string>& arguments) = nullptr;
};

}  // namespace gpupath
