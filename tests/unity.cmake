# For CMAKE_PROJECT_INCLUDE: compiles many files as one, so that the templates they share are instantiated once.
# Files that define the same name are kept apart. If the compiler still reports a redefinition, rename one of the two.

function(join_sources target)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
    file(READ ${source} text)
    # A file that has to call gpupath::name() hides that name, and would hide it from the files after it.
    if(text MATCHES "gpupath::[a-z_]+\\(")
      continue()
    endif()
    string(REGEX MATCH "\nnamespace gpupath[a-z_:]*" scope "${text}")
    # clang-format starts a line with nothing else than a definition in a namespace.
    string(REGEX REPLACE "[][;]|\n(namespace|template)" " " text "${text}")
    string(REGEX MATCHALL "\n[A-Za-z][^\n({=]*[A-Za-z0-9_]" names "${text}")
    list(TRANSFORM names REPLACE "( final)? : .*" "")
    list(TRANSFORM names REPLACE ".*[ \n]" "")
    list(TRANSFORM names PREPEND "${scope}::")

    foreach(unit RANGE 1000)
      set(free ${names})
      list(REMOVE_ITEM free ${names_in_${unit}})
      list(LENGTH files_in_${unit} size)
      # Several units keep all cores busy.
      if("${free}" STREQUAL "${names}" AND size LESS 24)
        list(APPEND names_in_${unit} ${names})
        list(APPEND files_in_${unit} ${source})
        set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${unit})
        break()
      endif()
    endforeach()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

function(join_sources_of_all_parts)
  get_property(parts GLOBAL PROPERTY gpupath_parts)
  foreach(part IN LISTS parts)
    join_sources(${part})
  endforeach()
endfunction()

cmake_language(DEFER CALL join_sources_of_all_parts)
