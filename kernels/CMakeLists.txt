file(GLOB twins CONFIGURE_DEPENDS cpu/*_cpu.cpp)
add_library(gpupath_kernels STATIC ${twins} cpu/host_io_portable.cpp)
add_dependencies(gpupath_kernels gpupath_check_layers)
target_include_directories(gpupath_kernels PUBLIC ${PROJECT_SOURCE_DIR})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(gpupath_kernels PRIVATE cpu/host_io_x86.cpp)
endif()

if(with_cuda)
  file(GLOB kernels CONFIGURE_DEPENDS cuda/*.cu)
  target_sources(gpupath_kernels PRIVATE ${kernels})
  target_compile_options(gpupath_kernels PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-lineinfo>)
else()
  target_sources(gpupath_kernels PRIVATE without_cuda.cpp)
endif()

# NVSHMEM's device library is static and needs its host library, which therefore cannot be loaded at run time. So it is
# used only when asked for.
if(with_cuda AND GPUPATH_NVSHMEM)
  find_path(nvshmem_headers nvshmem_host.h PATHS ${GPUPATH_NVSHMEM}/include NO_DEFAULT_PATH NO_CACHE)
  find_library(nvshmem_device nvshmem_device PATHS ${GPUPATH_NVSHMEM}/lib NO_DEFAULT_PATH NO_CACHE)
  find_library(nvshmem_host libnvshmem_host.so.3 PATHS ${GPUPATH_NVSHMEM}/lib NO_DEFAULT_PATH NO_CACHE)
  if(NOT nvshmem_headers OR NOT nvshmem_device OR NOT nvshmem_host)
    message(FATAL_ERROR "GPUPATH_NVSHMEM=${GPUPATH_NVSHMEM} lacks include/nvshmem_host.h, lib/libnvshmem_device.a or "
      "lib/libnvshmem_host.so.3; name the prefix of NVSHMEM 3.")
  endif()
  add_library(gpupath_nvshmem_libraries INTERFACE)
  target_include_directories(gpupath_nvshmem_libraries SYSTEM INTERFACE ${nvshmem_headers})
  target_link_libraries(gpupath_nvshmem_libraries INTERFACE ${nvshmem_device} ${nvshmem_host} CUDA::cudart_static)
  add_library(gpupath_nvshmem STATIC nvshmem/puts.cu)
  # Its library has no code for Jetson Thor.
  set(nvshmem_architectures ${CMAKE_CUDA_ARCHITECTURES})
  list(FILTER nvshmem_architectures EXCLUDE REGEX "^110")
  set_target_properties(gpupath_nvshmem PROPERTIES CUDA_ARCHITECTURES "${nvshmem_architectures}"
    CUDA_SEPARABLE_COMPILATION ON CUDA_RESOLVE_DEVICE_SYMBOLS ON)
  target_include_directories(gpupath_nvshmem PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(gpupath_nvshmem PUBLIC gpupath_nvshmem_libraries)
endif()
