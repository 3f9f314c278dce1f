# Chooses LLVM 22 and its Clang, which builds everything. Included before project().

function(wa_is_llvm_22 result program)
  execute_process(COMMAND ${program} --version OUTPUT_VARIABLE version ERROR_QUIET)
  if(NOT version MATCHES "^22\\.")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(WA_LLVM_CONFIG NAMES llvm-config-22 llvm-config VALIDATOR wa_is_llvm_22)
if(NOT WA_LLVM_CONFIG)
  message(FATAL_ERROR "warpasync needs LLVM and Clang 22, but no llvm-config of that version is on "
                      "the path. docs/install.md says how to get them.")
endif()
if(NOT WA_LLVM_PREFIX)
  execute_process(COMMAND ${WA_LLVM_CONFIG} --prefix OUTPUT_VARIABLE prefix
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(WA_LLVM_PREFIX ${prefix} CACHE PATH "Where LLVM 22 is installed")
endif()
set(WA_LLVM_BIN ${WA_LLVM_PREFIX}/bin)
set(WA_CLANG ${WA_LLVM_BIN}/clang)

set(CMAKE_C_COMPILER ${WA_CLANG} CACHE FILEPATH "The C compiler")
set(CMAKE_ASM_COMPILER ${WA_CLANG} CACHE FILEPATH "The assembler")
set(CMAKE_CXX_COMPILER ${WA_CLANG}++ CACHE FILEPATH "The C++ compiler")

find_program(WA_CCACHE ccache)
if(WA_CCACHE)
  # With relative paths, checkouts share their results. Precompiled headers need the sloppiness.
  set(CMAKE_C_COMPILER_LAUNCHER env CCACHE_BASEDIR=${CMAKE_CURRENT_SOURCE_DIR}
                                CCACHE_SLOPPINESS=pch_defines,time_macros ${WA_CCACHE})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_C_COMPILER_LAUNCHER})
endif()
