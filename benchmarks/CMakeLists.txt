configure_file(harness/build_info.hpp.in build_info.hpp @ONLY)

# Every .cpp file in a folder here is built, except the ones below that stand in for each other.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cpp)
if(with_cuda)
  list(REMOVE_ITEM sources gpu/runtime_none.cpp)
else()
  list(REMOVE_ITEM sources gpu/runtime_cuda.cpp)
endif()
if(GPUPATH_VULKAN_INCLUDE_DIR)
  list(REMOVE_ITEM sources memory/mapped_no_vulkan.cpp)
else()
  list(REMOVE_ITEM sources memory/mapped_vulkan.cpp)
endif()

add_library(gpupath_benchmarks STATIC ${sources})
target_include_directories(gpupath_benchmarks PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gpupath_benchmarks
  PUBLIC gpupath_kernels MPI::MPI_CXX gpupath_fmt Threads::Threads ${CMAKE_DL_LIBS}
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
if(with_cuda)
  target_link_libraries(gpupath_benchmarks PRIVATE CUDA::cudart_static)
endif()
if(GPUPATH_VULKAN_INCLUDE_DIR)
  target_include_directories(gpupath_benchmarks SYSTEM PRIVATE ${GPUPATH_VULKAN_INCLUDE_DIR})
endif()
if(SKBUILD)
  # Not in a developer's build, where it would hide a missing #include and get in the way of clang-tidy and ccache.
  target_precompile_headers(gpupath_benchmarks PRIVATE <algorithm> <chrono> <filesystem> <functional> <map> <memory>
    <optional> <random> <set> <sstream> <thread> <variant> <vector> <fmt/format.h> <fmt/ranges.h>)
endif()

add_executable(gpupath-bench main.cpp)
target_link_libraries(gpupath-bench PRIVATE gpupath_benchmarks)
target_link_options(gpupath-bench PRIVATE LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/ucx/listener.symbols)
set_target_properties(gpupath-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(SKBUILD)
  install(TARGETS gpupath-bench DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS gpupath-bench)
endif()
