# A library for each layer of benchmarks/ and for each suite. A layer may use those before it.
set(layers base platform machine harness memory comm realtime suites app)

# All headers share one include root, so the link dependencies alone would not stop a wrong #include.
file(GLOB_RECURSE layered_files CONFIGURE_DEPENDS kernels/*.[ch]pp kernels/*.cu* benchmarks/*.[ch]pp)
list(JOIN layers "," layer_order)
add_custom_command(OUTPUT layers.checked
  COMMAND ${CMAKE_COMMAND} -DLAYERS=${layer_order} -P ${CMAKE_CURRENT_LIST_DIR}/CheckLayers.cmake
  COMMAND ${CMAKE_COMMAND} -E touch layers.checked
  DEPENDS ${layered_files} ${CMAKE_CURRENT_LIST_DIR}/CheckLayers.cmake
  COMMENT "Checking the includes between layers" VERBATIM)
add_custom_target(gpupath_check_layers DEPENDS layers.checked)

# Builds every .cpp file under `folder`, except those in `unused_sources`. Further arguments are libraries that it uses.
function(add_part target folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(JOIN unused_sources "|" unused)
  list(FILTER sources EXCLUDE REGEX "(${unused})\\.cpp$")
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC ${ARGN})
  add_dependencies(${target} gpupath_check_layers)
  set_property(GLOBAL APPEND PROPERTY gpupath_parts ${target})
endfunction()

# The folder `name` defines NAME_benchmark(), or one such function for each further argument.
function(add_suite name)
  add_part(gpupath_suite_${name} ${name} gpupath_realtime)
  target_link_libraries(gpupath_suites PUBLIC gpupath_suite_${name})
  if(NOT ARGN)
    set(ARGN ${name})
  endif()
  set_property(GLOBAL APPEND PROPERTY gpupath_benchmarks ${ARGN})
endfunction()

# Adds a file to `target` that defines `function`, which returns a vector with an ENTRY for each of the NAMES.
# In DECLARATION and ENTRY, % stands for the name.
function(add_registry target function)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "HEADER;TYPE;DECLARATION;ENTRY" "NAMES")
  foreach(name IN LISTS arg_NAMES)
    string(REPLACE % ${name} declaration "${arg_DECLARATION}")
    string(REPLACE % ${name} entry "${arg_ENTRY}")
    string(APPEND declarations "${declaration};\n")
    string(APPEND entries "${entry}, ")
  endforeach()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/registry.cpp.in ${function}.cpp @ONLY)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
endfunction()
