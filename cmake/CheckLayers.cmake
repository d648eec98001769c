# Fails if a file includes a header of a higher layer or of another suite. Every build runs it first.
# cmake -DLAYERS=base,platform,... -P cmake/CheckLayers.cmake
cmake_minimum_required(VERSION 3.26)
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)
string(REPLACE "," ";" layers "kernels,${LAYERS}")

# Sets `part` to the layer or suite that holds a file, and `level` to that layer's place, or -1.
function(locate path)
  string(REGEX REPLACE "^benchmarks/" "" path "${path}")
  string(REGEX MATCH "^suites/[^/]+|^[^/]+" part "${path}")
  string(REGEX MATCH "^[^/]+" layer "${path}")
  list(FIND layers "${layer}" level)
  return(PROPAGATE part level)
endfunction()

file(GLOB_RECURSE files RELATIVE ${root} ${root}/kernels/* ${root}/benchmarks/*)
list(FILTER files INCLUDE REGEX "\\.(cpp|hpp|cu|cuh)$")
foreach(file IN LISTS files)
  locate(${file})
  set(own_part ${part})
  set(own_level ${level})
  file(STRINGS ${root}/${file} includes REGEX "^ *# *include *[\"<](benchmarks/|kernels/|tests/|examples/|\\.)")
  foreach(line IN LISTS includes)
    string(REGEX MATCH "[\"<]([^\">]+)" header "${line}")
    cmake_path(SET header NORMALIZE ${CMAKE_MATCH_1})
    locate(${header})
    if(level EQUAL -1 OR NOT (level LESS own_level OR part STREQUAL own_part))
      message(SEND_ERROR " ${file} includes ${header}.\n"
        " It may include only ${own_part} and lower layers, by their paths from the root. See docs/developing.md.")
    endif()
  endforeach()
endforeach()
