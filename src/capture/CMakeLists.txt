pkg_check_modules(libtraceevent REQUIRED IMPORTED_TARGET libtraceevent)
cairn_stage(capture USES ingest LINKS PkgConfig::libbpf PkgConfig::libtraceevent)

# The names of the system calls, from the kernel's headers.
execute_process(COMMAND ${CLANG} --target=${CMAKE_SYSTEM_PROCESSOR}-linux-gnu --sysroot=${CMAKE_SYSROOT}/
                        -x c -E -dM -include asm/unistd.h /dev/null
                OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
# The generic table, which aarch64 uses, gives some numbers through a second macro.
string(REGEX MATCHALL "__NR3264_[a-z0-9_]+ [0-9]+" aliases "${macros}")
foreach(alias ${aliases})
  string(REGEX REPLACE "(.+) (.+)" " \\1\n; \\2\n" alias "${alias}")
  string(REPLACE ${alias} macros "${macros}")
endforeach()
string(REGEX MATCHALL "__NR_[a-z0-9_]+ [0-9]+" calls "${macros}")
list(TRANSFORM calls REPLACE "__NR_(.+) (.+)" "{\"\\1\", \\2},\n")
string(JOIN "" calls ${calls})
file(CONFIGURE OUTPUT system_call_numbers.inc CONTENT "${calls}")

if(CMAKE_COMPILE_WARNING_AS_ERROR)
  set(werror -Werror)
endif()
foreach(name cairn java python v8 ruby php perl)
  string(TOUPPER ${name} language)
  set(source finishers)
  set(variant -DCAIRN_READS=CAIRN_${language} -DCAIRN_READS_${language})
  if(name STREQUAL cairn)
    set(source cairn)
    set(variant "")
  elseif(name STREQUAL java)
    set(source cairn)
    set(variant -DCAIRN_WALKS_JAVA)
  endif()
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  set(skeleton ${CMAKE_CURRENT_BINARY_DIR}/${name}.skel.h)
  list(APPEND skeletons ${skeleton})
  add_custom_command(
    OUTPUT ${skeleton}
    COMMAND ${CLANG} -target bpf -mcpu=v3 -O2 -g -Wall -Wextra ${werror} -Wno-unused-parameter
            -D__TARGET_ARCH_${CMAKE_SYSTEM_PROCESSOR} ${variant} -I${PROJECT_SOURCE_DIR}/src
            -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
            -MD -MF ${object}.d -MT ${skeleton}
            -c ${CMAKE_CURRENT_SOURCE_DIR}/bpf/${source}.bpf.c -o ${object}
    # Linking drops the DWARF and keeps the BTF.
    COMMAND ${BPFTOOL} gen object ${object}.linked ${object}
    COMMAND ${BPFTOOL} gen skeleton ${object}.linked name ${name}_bpf > ${skeleton}
    DEPENDS bpf/${source}.bpf.c
    DEPFILE ${object}.d
    VERBATIM)
endforeach()
add_custom_target(cairn_skeleton DEPENDS ${skeletons})
add_dependencies(cairn_capture cairn_skeleton)
add_dependencies(cairn_generated cairn_skeleton)
target_include_directories(cairn_capture SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(replay_benchmark EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/programs/replay_benchmark.cc)
target_link_libraries(replay_benchmark PRIVATE cairn_capture)
set_target_properties(replay_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
