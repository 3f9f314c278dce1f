# Device programs, which wacc builds: the function that describes one, and the examples.

set(WA_TOOLCHAIN wacc wa-link plugin warpasync-host runtime)
add_custom_target(toolchain DEPENDS ${WA_TOOLCHAIN} wa-bindgen)
wa_glob_tree(public_headers include/*.h)

set(WA_BINDINGS ${PROJECT_BINARY_DIR}/bindings)
file(MAKE_DIRECTORY ${WA_BINDINGS})
add_custom_target(bindings)

# Has wa-bindgen write the header `name` from `source`, once for all variants of a program.
function(wa_add_bindings name source)
  if(TARGET bindings-${name})
    return()
  endif()
  add_custom_command(
    OUTPUT ${WA_BINDINGS}/${name}
    COMMAND wa-bindgen ${ARGN} ${source} -o ${WA_BINDINGS}/${name} -MD -MF ${WA_BINDINGS}/${name}.d
    DEPENDS wa-bindgen ${source}
    DEPFILE ${WA_BINDINGS}/${name}.d
    VERBATIM)
  add_custom_target(bindings-${name} DEPENDS ${WA_BINDINGS}/${name})
  add_dependencies(bindings bindings-${name})
endfunction()

# wa_add_program(TARGET OUTPUT SOURCES file... [FLAGS flag...])
# The first source may add to both lists, with `// SOURCES:` and `// FLAGS:` lines, and name
# files of host code with `// HOST:`, and with `// BINDINGS:` a header for them to include.
# `// USES: nn` links the nn library. Without `// HOST:`, the sources are then host code themselves.
# `// USES: gpt2` links the device's GPT-2 library.
function(wa_add_program target output)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;FLAGS")
  list(GET arg_SOURCES 0 first)
  cmake_path(GET first PARENT_PATH directory)
  wa_directive(more_flags ${first} FLAGS)
  wa_directive(more_sources ${first} SOURCES)
  list(TRANSFORM more_sources PREPEND ${directory}/)
  set(sources "")
  foreach(source IN LISTS arg_SOURCES more_sources)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    list(APPEND sources ${source})
  endforeach()
  wa_directive(host_sources ${first} HOST)
  list(TRANSFORM host_sources PREPEND ${directory}/)
  list(TRANSFORM host_sources PREPEND --host= OUTPUT_VARIABLE host_flags)
  wa_glob_tree(headers ${directory}/*.h)
  wa_directive(bindings ${first} BINDINGS)
  if(bindings)
    wa_add_bindings(${bindings} ${first} ${more_flags})
    list(APPEND headers ${WA_BINDINGS}/${bindings})
    list(APPEND host_flags -I${WA_BINDINGS})
  endif()
  cmake_path(GET output PARENT_PATH output_directory)
  file(MAKE_DIRECTORY ${output_directory})
  wa_directive(uses ${first} USES)
  if(uses STREQUAL nn AND NOT host_sources)
    list(REMOVE_ITEM arg_FLAGS -fno-cubin)
    cmake_path(GET output FILENAME name)
    add_executable(${target} EXCLUDE_FROM_ALL ${sources})
    target_link_options(${target} PRIVATE ${more_flags})
    list(FILTER more_flags EXCLUDE REGEX "^-Wl,")
    target_compile_options(${target} PRIVATE ${arg_FLAGS} ${more_flags})
    target_link_libraries(${target} PRIVATE warpasync-nn)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
                                               RUNTIME_OUTPUT_DIRECTORY ${output_directory})
    return()
  elseif(uses STREQUAL gpt2)
    list(APPEND host_sources ${WA_GPT2_ARCHIVE} warpasync-gpt2-host)
    list(APPEND host_flags -lwarpasync-gpt2)
  elseif(uses STREQUAL nn)
    list(APPEND host_sources warpasync-nn)
    foreach(library IN ITEMS $<TARGET_FILE:warpasync-nn> ${WA_NN_LIBRARIES})
      list(APPEND host_flags --host=${library})
    endforeach()
  endif()
  add_custom_command(
    OUTPUT ${output}
    COMMAND rm -f ${output} # so that a failed build leaves nothing stale to be tested
    COMMAND ${WA_BIN}/wacc ${WA_WARNINGS} ${arg_FLAGS} ${more_flags} ${sources} ${host_flags}
            -o ${output}
    DEPENDS ${sources} ${host_sources} ${headers} ${public_headers} ${WA_TOOLCHAIN}
            ${WA_PREBUILT}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMENT "Building device program ${target}"
    VERBATIM)
  add_custom_target(${target} DEPENDS ${output})
endfunction()

# Copies each file into `destination`, at its path below `base`, as a part of `target`.
function(wa_copy_files target base destination)
  foreach(file IN LISTS ARGN)
    cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${base} OUTPUT_VARIABLE name)
    add_custom_command(OUTPUT ${destination}/${name} DEPENDS ${file} VERBATIM
                       COMMAND ${CMAKE_COMMAND} -E copy ${file} ${destination}/${name})
    target_sources(${target} PRIVATE ${destination}/${name})
  endforeach()
endfunction()

add_custom_target(examples ALL)
wa_glob(example_directories examples/*)
foreach(directory IN LISTS example_directories)
  wa_glob(sources ${directory}/*.c)
  if(sources)
    cmake_path(GET directory FILENAME name)
    wa_add_program(${name} ${WA_BIN}/${name} SOURCES ${sources} FLAGS -O2)
    add_dependencies(examples ${name})
    string(APPEND example_names "${name}\n")
  endif()
endforeach()

# It is built, tested and bundled as the examples are.
wa_glob(sources tools/wa-onnx/*.c)
wa_add_program(wa-onnx ${WA_BIN}/wa-onnx SOURCES ${sources})
target_compile_definitions(wa-onnx PRIVATE WA_VERSION="${PROJECT_VERSION}")
add_dependencies(examples wa-onnx)
string(APPEND example_names "wa-onnx\n")
file(WRITE ${PROJECT_BINARY_DIR}/examples.list "${example_names}")
