#include "benchmarks/app/runner.hpp"
#include "benchmarks/suites/benchmarks.hpp"

namespace gpupath {
Benchmark ordering_benchmark();
}

int main(int argc, char** argv) {
    std::vector<gpupath::Benchmark> benchmarks = gpupath::benchmarks();
    benchmarks.push_back(gpupath::ordering_benchmark());
    return gpupath::run_program(benchmarks, argc, argv);
}
