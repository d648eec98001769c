add_library(gpupath_kernels STATIC bytes_cpu.cpp host_io_portable.cpp matrix_cpu.cpp stencil_cpu.cpp)
target_include_directories(gpupath_kernels PUBLIC ${PROJECT_SOURCE_DIR})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(gpupath_kernels PRIVATE host_io_x86.cpp)
endif()

if(with_cuda)
  target_sources(gpupath_kernels PRIVATE bytes.cu matrix.cu peer.cu stencil.cu stencil_faces.cu stencil_step.cu)
  target_compile_options(gpupath_kernels PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-lineinfo>)
else()
  target_sources(gpupath_kernels PRIVATE without_cuda.cpp)
endif()
