# Writes syscall_names.inc: the number and name of each system call, from the headers of the target system.
set(probe ${PROJECT_BINARY_DIR}/syscall_probe.cpp)
file(CONFIGURE OUTPUT ${probe} CONTENT "#include <sys/syscall.h>\n")
separate_arguments(probe_flags NATIVE_COMMAND "${CMAKE_CXX_COMPILER_ARG1} ${CMAKE_CXX_FLAGS}")
execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${probe_flags} -E -dM ${probe}
  OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)

string(REGEX MATCHALL "#define __NR_[a-z0-9_]+" syscall_names "${macros}")
list(SORT syscall_names)
# On Arm these two mark places in the table and are no calls.
list(FILTER syscall_names EXCLUDE REGEX "__NR_(syscalls|arch_specific_syscall)$")
list(TRANSFORM syscall_names REPLACE "#define __NR_(.+)" "{__NR_\\1, \"\\1\"},")
list(JOIN syscall_names "\n" syscall_names)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/benchmarks/syscall_names.inc CONTENT "${syscall_names}\n")
