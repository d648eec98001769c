#include "benchmarks/harness/runner.hpp"
#include "benchmarks/memory/mapped.hpp"

namespace gpupath {

Benchmark matrix_benchmark();
Benchmark transfer_benchmark();
Benchmark p2p_benchmark();
Benchmark halo_benchmark();

}  // namespace gpupath

int main(int argc, char** argv) {
    using namespace gpupath;
    return run_program({matrix_benchmark(), transfer_benchmark(), p2p_benchmark(), halo_benchmark()}, close_mapping,
                       argc, argv);
}
