# The layout of the build directory, flags for all host code, and small helpers.

set(WA_BIN ${PROJECT_BINARY_DIR}/bin)
set(WA_LIB ${PROJECT_BINARY_DIR}/lib)
set(WA_PRIVATE ${WA_LIB}/warpasync)
set(WA_WARNINGS -Wall -Wextra)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${WA_BIN})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${WA_LIB})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${WA_LIB})
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-std=gnu23;-O2;-g;-D_GNU_SOURCE;${WA_WARNINGS}>")
add_link_options(-fuse-ld=lld)

# ptxas takes longer than all the rest of a build, and the CPU back end has no use for its work.
option(WA_TEST_CUBINS "Embed cubins in the tests and the nn library, as the bundle does" OFF)
if(NOT WA_TEST_CUBINS)
  set(WA_CUBIN_FLAGS -fno-cubin)
endif()

file(MAKE_DIRECTORY ${WA_BIN} ${WA_PRIVATE})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${WA_PRIVATE}/include SYMBOLIC)

# The files that match the patterns, in and below each pattern's directory.
macro(wa_glob_tree result)
  file(GLOB_RECURSE ${result} CONFIGURE_DEPENDS ${ARGN})
endmacro()

# The files that match the patterns.
macro(wa_glob result)
  file(GLOB ${result} CONFIGURE_DEPENDS ${ARGN})
endmacro()

# The words of the lines `// KEY: ...` in a source file, or `# KEY: ...` in a script.
function(wa_directive result source key)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(STRINGS ${source} lines REGEX "^(//|#) ${key}:")
  list(TRANSFORM lines REPLACE "^(//|#) ${key}:" "")
  list(JOIN lines " " text)
  separate_arguments(words UNIX_COMMAND "${text}")
  set(${result} "${words}" PARENT_SCOPE)
endfunction()

# The options in a back end's configuration file. clangd crashes if it is given the file itself.
function(wa_backend_options result backend)
  foreach(name device ${backend})
    file(STRINGS ${PROJECT_SOURCE_DIR}/cmake/${name}.cfg lines REGEX "^-")
    list(APPEND options ${lines})
  endforeach()
  set(${result} ${options} -Qunused-arguments PARENT_SCOPE)
endfunction()
