# The library headers that nearly every file parses. They hide a missing #include, so scripts/lint reads the files
# without them.
if(SKBUILD OR GPUPATH_PRECOMPILE)
  target_precompile_headers(gpupath_benchmarks PRIVATE <algorithm> <chrono> <filesystem> <functional> <map> <memory>
    <optional> <random> <set> <sstream> <thread> <variant> <vector> <fmt/format.h> <fmt/ranges.h>)
endif()
