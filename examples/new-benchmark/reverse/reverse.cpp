// Reverses an array on the CPU, with a plain loop or with the standard library.
#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "benchmarks/harness/case.hpp"

namespace gpupath {
namespace {

void run(Case& c) {
    const std::size_t bytes = c.params().size("bytes");
    const bool by_loop = c.params().word("method") == "loop";
    // The last iteration reads one byte further on, so that the check can tell its output from the others'.
    std::vector<std::uint8_t> input(bytes + 1);
    std::vector<std::uint8_t> output(bytes);

    Measurement work;
    work.prepare = [&](const Batch& batch) {
        std::iota(input.begin(), input.end(), static_cast<std::uint8_t>(seed_for(batch, c.rank())));
        // Every byte of the output starts out wrong.
        std::transform(input.rbegin(), input.rend() - 1, output.begin(), [](std::uint8_t byte) { return ~byte; });
    };
    work.timed = [&](const Iteration& iteration) {
        const std::uint8_t* from = input.data() + (iteration.last ? 1 : 0);
        if (by_loop) {
            for (std::size_t i = 0; i < bytes; ++i) {
                output[i] = from[bytes - 1 - i];
            }
        } else {
            std::reverse_copy(from, from + bytes, output.begin());
        }
    };
    work.check = [&](const Batch&) {
        return std::equal(output.begin(), output.end(), input.rbegin()) ? "" : "the output is not the input reversed";
    };
    work.corrupt = [&] { ++output.back(); };

    c.report("bandwidth", c.measure(work).whole, gigabytes_per_second(static_cast<double>(bytes)));
}

}  // namespace

Benchmark reverse_benchmark() {
    return {
        .name = "reverse",
        .summary = "Reverse an array on the CPU",
        .axes = {{"method", "What reverses it", "loop,library", {"loop", "library"}},
                 {.name = "bytes", .help = "Size of the array", .defaults = "4K:64K", .min = 1, .max = 1 << 30}},
        .main_metrics = {"bandwidth"},
        .footprint = [](const Params& params, int, int) { return Footprint{.host = 2.0 * params.integer("bytes")}; },
        .run = run};
}

}  // namespace gpupath
