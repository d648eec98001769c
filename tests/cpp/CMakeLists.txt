find_package(doctest REQUIRED)

# The tests are quick to run and slow to optimise.
add_compile_options($<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:-O1>)

file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
add_executable(gpupath-unit-tests main.cpp ${tests})
target_compile_definitions(gpupath-unit-tests PRIVATE GPUPATH_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
target_link_libraries(gpupath-unit-tests PRIVATE gpupath_app doctest::doctest)
if(GPUPATH_PRECOMPILE)
  target_precompile_headers(gpupath-unit-tests REUSE_FROM gpupath_base)
endif()

# Never built. It gives scripts/lint the example's compile command.
add_library(gpupath-example OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/new-benchmark/reverse/reverse.cpp)
target_link_libraries(gpupath-example PRIVATE gpupath_harness)

add_subdirectory(simulated)

add_library(gpupath-faulty-mpi MODULE faulty_mpi.cpp)
target_link_libraries(gpupath-faulty-mpi PRIVATE MPI::MPI_CXX)

if(with_cuda)
  add_executable(gpupath-bare-copy bare_copy.cpp)
  target_link_libraries(gpupath-bare-copy PRIVATE CUDA::cudart_static)
endif()
