# The library headers that nearly every file parses. They hide a missing #include, so scripts/lint reads the files
# without them.
if(SKBUILD OR GPUPATH_PRECOMPILE)
  target_precompile_headers(gpupath_base PRIVATE <algorithm> <chrono> <filesystem> <functional> <map> <memory>
    <optional> <random> <set> <sstream> <thread> <variant> <vector> <fmt/format.h> <fmt/ranges.h>)
  get_property(parts GLOBAL PROPERTY gpupath_parts)
  list(REMOVE_ITEM parts gpupath_base)
  foreach(part IN LISTS parts)
    target_precompile_headers(${part} REUSE_FROM gpupath_base)
  endforeach()
endif()
