cmake_minimum_required(VERSION 3.25)

if(NOT CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  include(cmake/Embedded.cmake)
  return()
endif()

include(cmake/Toolchain.cmake)
project(warpasync VERSION 0.1.0 LANGUAGES C CXX ASM)

# Sources are found by globs: a file dropped into the right directory is built.
include(cmake/Common.cmake)
include(cmake/Compiler.cmake)
include(cmake/Runtimes.cmake)
include(cmake/Nn.cmake)
include(cmake/Gpt2.cmake)
include(cmake/Programs.cmake)
include(cmake/Tests.cmake)
include(cmake/Benchmarks.cmake)
include(cmake/Generator.cmake)
include(cmake/Install.cmake)
include(cmake/CompileCommands.cmake)
