# The library that `cairn record --heap` preloads. It runs inside other programs, so it needs only
# libc, and is built the same way whatever flags the rest has.
set(CMAKE_CXX_FLAGS "")
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(CMAKE_CXX_FLAGS_${build_type} "-O2 -DNDEBUG")
file(GLOB sources CONFIGURE_DEPENDS *.cc ${CMAKE_SYSTEM_PROCESSOR}/*.cc)
add_library(cairn_shim MODULE ${sources})
cairn_may_include(shim runtimes)
target_include_directories(cairn_shim PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(cairn_shim PRIVATE -fno-exceptions -fno-rtti -fvisibility=hidden -fno-plt
                       -fasynchronous-unwind-tables -ftls-model=initial-exec -U_FORTIFY_SOURCE)
# Sanitizers and allocators' own profilers follow frame pointers from inside the original function.
set_source_files_properties(hooks.cc PROPERTIES COMPILE_OPTIONS -fno-omit-frame-pointer)
# These functions must end in jumps, and make no frame.
set_source_files_properties(shortcuts.cc PROPERTIES COMPILE_OPTIONS
                            "-fno-builtin;-fomit-frame-pointer;-foptimize-sibling-calls")
# Or the compiler would turn these loops into calls to themselves.
set_source_files_properties(strings.cc PROPERTIES COMPILE_OPTIONS -ffreestanding)
target_link_options(cairn_shim PRIVATE -nodefaultlibs -Wl,-z,now,-z,defs,-z,separate-code,--hash-style=both)
target_link_libraries(cairn_shim PRIVATE c -Wl,--no-as-needed -l:libdl.so.2 gcc)

# The recorder carries it, so that the one file is all that users need.
set(image ${CMAKE_CURRENT_BINARY_DIR}/shim_image.o)
add_custom_command(
  OUTPUT ${image}
  COMMAND ${CLANG} --target=${CMAKE_SYSTEM_PROCESSOR}-linux-gnu -c ${CMAKE_CURRENT_SOURCE_DIR}/image.s
          -o ${image}
  DEPENDS cairn_shim image.s
  VERBATIM)
add_library(cairn_shim_image STATIC ${image})
set_target_properties(cairn_shim_image PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(cairn_capture PRIVATE cairn_shim_image)
cairn_may_include(capture shim)
