# The generator of random programs, and the few of them that run with the end-to-end tests.

wa_glob(sources test/generator/*.c)
add_executable(wa-generate EXCLUDE_FROM_ALL ${sources})
set_target_properties(wa-generate PROPERTIES RUNTIME_OUTPUT_DIRECTORY generator)

function(wa_add_generated name first_seed count)
  set(source ${PROJECT_BINARY_DIR}/generator/${name}.c)
  set(program ${PROJECT_BINARY_DIR}/e2e/${name})
  add_custom_command(
    OUTPUT ${program}
    COMMAND wa-generate --seed ${first_seed} --count ${count} --size 16 --output ${source}
    COMMAND ${WA_BIN}/wacc ${ARGN} ${WA_CUBIN_FLAGS} -I${PROJECT_SOURCE_DIR}/test/generator
            ${source} -o ${program}
    DEPENDS wa-generate test/generator/support.h ${public_headers} ${WA_TOOLCHAIN}
            ${WA_PREBUILT}
    COMMENT "Building random program ${name}"
    VERBATIM)
  add_custom_target(e2e-${name} DEPENDS ${program})
  add_dependencies(e2e e2e-${name})
endfunction()

wa_add_generated(random 1 14 -O2)
wa_add_generated(random-O0 101 14 -O0)
