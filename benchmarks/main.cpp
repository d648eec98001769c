#include "benchmarks/harness/runner.hpp"
#include "benchmarks/memory/mapped.hpp"
#include "benchmarks/paths/nccl.hpp"

namespace gpupath {

Benchmark matrix_benchmark();
Benchmark transfer_benchmark();
Benchmark p2p_benchmark();
Benchmark halo_benchmark();
Benchmark pairs_benchmark();
Benchmark control_benchmark();
Benchmark syscalls_benchmark();
Benchmark fanout_benchmark();
Benchmark camera_benchmark();
Benchmark record_benchmark();
Benchmark playback_benchmark();
Benchmark probe_benchmark();

}  // namespace gpupath

int main(int argc, char** argv) {
    using namespace gpupath;
    const auto clean_up = [] {
        close_nccl();
        close_mapping();
    };
    const std::vector benchmarks{
        matrix_benchmark(), transfer_benchmark(), p2p_benchmark(),      halo_benchmark(),
        pairs_benchmark(),  control_benchmark(),  syscalls_benchmark(), fanout_benchmark(),
        camera_benchmark(), record_benchmark(),   playback_benchmark(), probe_benchmark(),
    };
    return run_program(benchmarks, clean_up, argc, argv);
}
