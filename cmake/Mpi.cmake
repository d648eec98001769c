# The MPI at hand, and the launcher that belongs to it.

set(launcher_named ${MPIEXEC_EXECUTABLE})
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3 COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  message(FATAL_ERROR "gpupath-bench needs MPI 3 or later, and none that works was found.\n"
    " Put its mpicxx on PATH, as by loading its module, or name its prefix in MPI_HOME.\n"
    " To install only the analysis, which needs no MPI: GPUPATH_ANALYSIS_ONLY=1 pip install .")
endif()

# FindMPI takes the first launcher on PATH. Another MPI's would start many jobs of one rank.
if(NOT launcher_named AND MPI_CXX_COMPILER MATCHES "^(.*)/mpi[^/.]*(\\.[a-z]+)?$")
  find_program(own_launcher NAMES mpiexec${CMAKE_MATCH_2} mpirun${CMAKE_MATCH_2} PATHS ${CMAKE_MATCH_1}
               NO_DEFAULT_PATH NO_CACHE)
  if(own_launcher)
    set(MPIEXEC_EXECUTABLE ${own_launcher} CACHE FILEPATH "The launcher of MPI programs" FORCE)
  endif()
endif()
