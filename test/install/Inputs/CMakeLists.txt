# A user's project, which takes warpasync from an installation, or from the repository at URL.
cmake_minimum_required(VERSION 3.25)
project(user C)

if(URL)
  include(FetchContent)
  # In this layout ccache has the compiler's objects from the checkout's own build.
  FetchContent_Declare(warpasync GIT_REPOSITORY ${URL} GIT_TAG main SOURCE_DIR fetched
                       BINARY_DIR fetched)
  FetchContent_MakeAvailable(warpasync)
else()
  find_package(warpasync 0.1 REQUIRED)
  warpasync_add_program(launch kernel.c HOST launch.host.c BINDINGS kernel.h OPTIONS -DFACTOR=3)
  add_executable(tensor tensor.host.c)
  target_link_libraries(tensor warpasync::nn)
endif()
warpasync_add_program(upcase upcase.c OPTIONS -fno-cubin)
