#include "benchmarks/app/runner.hpp"
#include "benchmarks/suites/benchmarks.hpp"

int main(int argc, char** argv) { return gpupath::run_program(gpupath::benchmarks(), argc, argv); }
