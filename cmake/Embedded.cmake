# warpasync as a part of another project, through FetchContent or add_subdirectory(). It needs a
# compiler of its own, so it is built apart, and then used as an installed package would be.

if(CMAKE_MAKE_PROGRAM AND CMAKE_GENERATOR STREQUAL Ninja)
  set(generator -G Ninja -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM})
endif()
set(inner ${CMAKE_CURRENT_BINARY_DIR}/build)
execute_process(COMMAND ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_SOURCE_DIR} -B ${inner} ${generator}
                        --log-level=WARNING COMMAND_ERROR_IS_FATAL ANY)
include(${inner}/lib/cmake/warpasync/warpasyncConfig.cmake)

include(ProcessorCount)
ProcessorCount(jobs)
set(build ${CMAKE_COMMAND} -E env --unset=MAKEFLAGS ${CMAKE_COMMAND} --build ${inner} -j ${jobs})
set(products bin/wacc bin/wa-bindgen lib/libwarpasync-host.a lib/libwarpasync-gpt2.a
             lib/libwarpasync-gpt2-host.a lib/warpasync/prebuilt-cpu.o)
list(TRANSFORM products PREPEND ${inner}/)
add_custom_target(warpasync-toolchain COMMAND ${build} --target toolchain warpasync-gpt2
                  BYPRODUCTS ${products} USES_TERMINAL VERBATIM)
add_custom_target(warpasync-nn COMMAND ${build} --target warpasync-nn
                  BYPRODUCTS ${inner}/lib/libwarpasync-nn.a USES_TERMINAL VERBATIM)
add_dependencies(warpasync-nn warpasync-toolchain)
add_dependencies(warpasync::nn warpasync-nn)
foreach(target wacc wa-bindgen host)
  add_dependencies(warpasync::${target} warpasync-toolchain)
endforeach()
