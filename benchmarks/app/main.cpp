#include "benchmarks/app/benchmarks.hpp"
#include "benchmarks/app/runner.hpp"
#include "benchmarks/comm/paths/nccl.hpp"
#include "benchmarks/memory/mapped.hpp"

int main(int argc, char** argv) {
    const auto clean_up = [] {
        gpupath::close_nccl();
        gpupath::close_mapping();
    };
    return gpupath::run_program(gpupath::benchmarks(), clean_up, argc, argv);
}
