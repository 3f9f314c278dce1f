# The host's library, and the device runtime as one bitcode file for each back end.

find_library(WA_LIBUV NAMES libuv_a.a libuv.a REQUIRED)
configure_file(${WA_LIBUV} ${WA_PRIVATE}/libuv.a COPYONLY)

wa_glob_tree(host_sources RELATIVE ${PROJECT_SOURCE_DIR} runtime-host/*.c runtime-host/*.S)
list(FILTER host_sources EXCLUDE REGEX "^runtime-host/nn/")
add_library(warpasync-host STATIC ${host_sources})
target_include_directories(warpasync-host PUBLIC runtime-host runtime-device include)
target_link_libraries(warpasync-host PUBLIC ${WA_LIBUV} pthread dl m)

find_file(WA_LIBCLC nvptx64--.bc PATHS /usr/lib/clc /usr/share/clc REQUIRED)
wa_glob_tree(device_sources RELATIVE ${PROJECT_SOURCE_DIR} runtime-device/*.c)
list(FILTER device_sources EXCLUDE REGEX "^runtime-device/nn/")

# Only the front end runs on the runtime's files, so a change to a pass leaves them alone.
wa_glob_tree(front_end clang-plugin/*)

function(wa_add_device_runtime backend other_backend)
  set(root ${PROJECT_SOURCE_DIR})
  set(sources ${device_sources})
  list(FILTER sources EXCLUDE REGEX "^runtime-device/target/${other_backend}")
  foreach(source IN LISTS sources)
    set(part ${PROJECT_BINARY_DIR}/runtime/${backend}/${source}.bc)
    cmake_path(GET part PARENT_PATH directory)
    file(MAKE_DIRECTORY ${directory})
    # Every program pays at each link for the size of the C library. This reaches ptxas too.
    set(size_flags)
    if(source MATCHES "^runtime-device/libc/[^/]*$")
      set(size_flags -fno-unroll-loops)
    endif()
    add_custom_command(
      OUTPUT ${part}
      COMMAND ${WA_CLANG} --config=${WA_PRIVATE}/${backend}.cfg ${ARGN} -O2 ${WA_WARNINGS} ${size_flags}
              -I${root}/include -I${root}/include/libc -I${root}/runtime-device
              -fmacro-prefix-map=${root}/= -fplugin=$<TARGET_FILE:plugin>
              -fplugin-arg-warpasync-defer -fplugin-arg-warpasync-runtime
              -Xclang -disable-llvm-passes -emit-llvm -c ${root}/${source} -o ${part}
              -MD -MF ${part}.d
      DEPENDS ${source} ${front_end} ${WA_PRIVATE}/${backend}.cfg ${WA_PRIVATE}/device.cfg
      DEPFILE ${part}.d
      COMMENT "Building ${backend} bitcode of ${source}"
      VERBATIM)
    list(APPEND parts ${part})
  endforeach()
  set(runtime ${WA_PRIVATE}/runtime-${backend}.bc)
  # Both back ends take the GPU's maths library, hence the warnings about its target.
  add_custom_command(
    OUTPUT ${runtime}
    COMMAND ${WA_LLVM_BIN}/llvm-link ${parts} -o runtime/${backend}.bc
    COMMAND ${WA_LLVM_BIN}/llvm-link --only-needed --suppress-warnings runtime/${backend}.bc
            ${WA_LIBCLC} -o ${runtime}
    DEPENDS ${parts} ${WA_LIBCLC}
    COMMENT "Linking runtime-${backend}.bc"
    VERBATIM)
  add_custom_target(runtime-${backend} ALL DEPENDS ${runtime})
endfunction()

# The runtime's code that is the same in every program, as bitcode and as the file `code`.
function(wa_prebuild backend code)
  set(runtime ${WA_PRIVATE}/runtime-${backend}.bc)
  set(bitcode ${WA_PRIVATE}/prebuilt-${backend}.bc)
  add_custom_command(
    OUTPUT ${bitcode} ${code}
    COMMAND ${WA_CLANG} --config=${WA_PRIVATE}/${backend}.cfg -x c /dev/null -emit-llvm -c
            -o runtime/empty-${backend}.bc ${ARGN}
    COMMAND wa-link --target=${backend} --runtime=${runtime} runtime/empty-${backend}.bc
            --prebuild=${bitcode} -o ${code}
    DEPENDS wa-link runtime-${backend} ${runtime}
    COMMENT "Prebuilding the ${backend} runtime"
    VERBATIM)
  set(WA_PREBUILT ${WA_PREBUILT} ${bitcode} ${code} PARENT_SCOPE)
endfunction()

# That code as a cubin, for the GPU that wacc assembles for by default.
function(wa_preassemble ptx)
  find_program(WA_PTXAS ptxas)
  execute_process(COMMAND nvidia-smi --id=0 --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE capability ERROR_QUIET)
  set(architecture sm_90)
  if(capability MATCHES "^([0-9]+)\\.([0-9])")
    set(architecture sm_${CMAKE_MATCH_1}${CMAKE_MATCH_2})
  endif()
  execute_process(COMMAND ${WA_PTXAS} --help OUTPUT_VARIABLE help ERROR_QUIET)
  if(NOT help MATCHES "'${architecture}'")
    return()
  endif()
  set(cubin ${WA_PRIVATE}/prebuilt-${architecture}.cubin)
  add_custom_command(
    OUTPUT ${cubin}
    COMMAND ${WA_PTXAS} -arch=${architecture} --compile-only --device-function-maxrregcount=128
            ${ptx} -o ${cubin}
    DEPENDS ${ptx}
    COMMENT "Assembling the runtime for ${architecture}"
    VERBATIM)
  set(WA_PREBUILT ${WA_PREBUILT} ${cubin} PARENT_SCOPE)
endfunction()

wa_add_device_runtime(nvptx cpu -march=sm_70)
wa_add_device_runtime(cpu nvptx)
wa_prebuild(nvptx ${WA_PRIVATE}/prebuilt-nvptx.ptx -march=sm_70)
wa_prebuild(cpu ${WA_PRIVATE}/prebuilt-cpu.o)
wa_preassemble(${WA_PRIVATE}/prebuilt-nvptx.ptx)
add_custom_target(runtime ALL DEPENDS ${WA_PREBUILT})
