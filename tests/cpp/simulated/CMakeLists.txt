# gpupath-bench on simulated GPUs. These files define all that the layers' CUDA files do, so the linker takes none of
# those from the libraries. If it reports a multiple definition, such a file has gained a function that is missing here.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(gpupath-simulated ${sources} ${PROJECT_SOURCE_DIR}/benchmarks/platform/gpu/nccl_none.cpp)
target_link_libraries(gpupath-simulated PRIVATE gpupath_app)
target_link_options(gpupath-simulated PRIVATE $<TARGET_PROPERTY:gpupath-bench,LINK_OPTIONS>)
if(GPUPATH_PRECOMPILE)
  target_precompile_headers(gpupath-simulated REUSE_FROM gpupath_base)
endif()
