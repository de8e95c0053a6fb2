# Parsing these takes most of the time that a small file needs to compile.
set(cairn_common_headers
    <algorithm> <array> <deque> <filesystem> <functional> <map> <memory> <optional> <ranges> <span>
    <string> <variant> <vector> <absl/container/btree_map.h> <absl/container/flat_hash_map.h>
    <absl/container/flat_hash_set.h> <absl/container/inlined_vector.h>
    <absl/container/node_hash_map.h> <absl/container/node_hash_set.h>
    <absl/functional/function_ref.h> <fmt/format.h>)

# Compiles a target's sources in a few groups, which more than halves the time to build and to lint.
# So the private names of one stage's files must differ. A file's name picks its group, so that a
# new file leaves the other groups as they are.
function(cairn_compile_in_groups target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  list(LENGTH sources count)
  math(EXPR groups "${count} / ${CAIRN_GROUP_SIZE} + 1")
  foreach(source ${sources})
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
    string(MD5 digest ${name})
    string(SUBSTRING ${digest} 0 6 digest)
    math(EXPR group "0x${digest} % ${groups}")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP group${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${CAIRN_GROUPED} UNITY_BUILD_MODE GROUP)
endfunction()

# cairn_may_include(NAME stage...) lets a folder of src include the headers of those stages, and of
# the ones that they may include. cairn_stage does this for all that it USES. scripts/check-includes
# reads the file.
file(WRITE ${PROJECT_BINARY_DIR}/stage-order.txt "")
function(cairn_may_include name)
  foreach(used ${ARGN})
    file(APPEND ${PROJECT_BINARY_DIR}/stage-order.txt "${name} ${used}\n")
  endforeach()
endfunction()

# cairn_stage(NAME USES stage... LINKS library...) makes the current folder a library.
# Its *_test.cc files go to the unit tests; fuzzers and benchmarks are programs of their own.
function(cairn_stage name)
  cmake_parse_arguments(arg "" "" "USES;LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "(_test|_fuzzer|_benchmark|/main)\\.cc$")
  add_library(cairn_${name} STATIC ${sources})
  cairn_compile_in_groups(cairn_${name})
  cairn_may_include(${name} ${arg_USES})
  list(TRANSFORM arg_USES PREPEND cairn_)
  target_include_directories(cairn_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(cairn_${name} PUBLIC ${arg_USES} ${arg_LINKS})
  if(name STREQUAL "base")
    target_precompile_headers(cairn_base PRIVATE ${cairn_common_headers})
  else()
    target_precompile_headers(cairn_${name} REUSE_FROM cairn_base)
  endif()
endfunction()
