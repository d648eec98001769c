find_package(doctest REQUIRED)

# The tests are quick to run and slow to optimise.
add_compile_options($<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:-O1>)

file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
add_executable(gpupath-unit-tests main.cpp ${tests})
target_compile_definitions(gpupath-unit-tests PRIVATE GPUPATH_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
target_link_libraries(gpupath-unit-tests PRIVATE gpupath_app doctest::doctest)
target_link_options(gpupath-unit-tests PRIVATE
  LINKER:--dynamic-list=${PROJECT_SOURCE_DIR}/benchmarks/platform/interposed.symbols)
if(GPUPATH_PRECOMPILE)
  target_precompile_headers(gpupath-unit-tests REUSE_FROM gpupath_base)
endif()

# Never built. It gives scripts/lint the example's compile command.
add_library(gpupath-example OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/new-benchmark/reverse/reverse.cpp)
target_link_libraries(gpupath-example PRIVATE gpupath_harness)

add_subdirectory(simulated)

add_library(gpupath-faulty-mpi MODULE faulty_mpi.cpp faulty_collectives.cpp)
target_link_libraries(gpupath-faulty-mpi PRIVATE MPI::MPI_CXX)

if(with_cuda)
  add_subdirectory(nvml)
  add_executable(gpupath-bare-copy bare_copy.cpp)
  target_link_libraries(gpupath-bare-copy PRIVATE CUDA::cudart_static)

  if(TARGET gpupath_nvshmem)
    add_executable(gpupath-bare-nvshmem bare_nvshmem.cu)
    get_target_property(nvshmem_architectures gpupath_nvshmem CUDA_ARCHITECTURES)
    set_target_properties(gpupath-bare-nvshmem PROPERTIES CUDA_SEPARABLE_COMPILATION ON
      CUDA_ARCHITECTURES "${nvshmem_architectures}")
    target_link_libraries(gpupath-bare-nvshmem PRIVATE gpupath_nvshmem_libraries MPI::MPI_CXX)
  endif()

  # gpupath-bench on one real card that poses as several.
  add_executable(gpupath-posing posing_gpus.cpp ${PROJECT_SOURCE_DIR}/benchmarks/app/main.cpp)
  target_link_libraries(gpupath-posing PRIVATE gpupath_app CUDA::cudart_static)
  set(posed cudaGetDeviceCount cudaSetDevice cudaGetDevice cudaGetDeviceProperties cudaGetDeviceProperties_v2
    cudaDeviceGetAttribute cudaDeviceCanAccessPeer cudaDeviceEnablePeerAccess
    _ZN7gpupath3gpu8discoverEv _ZN7gpupath3gpu10list_cardsEv)
  list(TRANSFORM posed PREPEND LINKER:--wrap=)
  target_link_options(gpupath-posing PRIVATE ${posed} $<TARGET_PROPERTY:gpupath-bench,LINK_OPTIONS>)
endif()
