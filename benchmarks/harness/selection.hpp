// Selects cases by the values of their axes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "benchmarks/harness/benchmark.hpp"

namespace gpupath {

// The cases that have one of these values on each of these axes.
class CaseFilter {
  public:
    // From text such as "test=bandwidth bytes=1M,4M", or "all". Throws a Refusal.
    CaseFilter(const Benchmark& benchmark, const std::string& text);

    [[nodiscard]] bool matches(const Params& params) const;

  private:
    std::map<std::string, std::vector<Value>> values_;
};

// The flags that select this case alone.
std::vector<std::string> flags_of(const Benchmark& benchmark, const Params& params);
std::string describe(const Benchmark& benchmark, const Params& params);

}  // namespace gpupath
