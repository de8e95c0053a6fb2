# Parsing these takes most of the time that a small file needs to compile.
set(cairn_common_headers
    <algorithm> <array> <deque> <filesystem> <functional> <map> <memory> <optional> <ranges> <span>
    <string> <variant> <vector> <absl/container/btree_map.h> <absl/container/flat_hash_map.h>
    <absl/container/flat_hash_set.h> <absl/container/inlined_vector.h>
    <absl/container/node_hash_map.h> <absl/container/node_hash_set.h>
    <absl/functional/function_ref.h> <fmt/format.h>)

# cairn_stage(NAME USES stage... LINKS library...) makes the current folder a library.
# Its *_test.cc files go to the unit tests; fuzzers and benchmarks are programs of their own.
function(cairn_stage name)
  cmake_parse_arguments(arg "" "" "USES;LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "(_test|_fuzzer|_benchmark|/main)\\.cc$")
  add_library(cairn_${name} STATIC ${sources})
  list(TRANSFORM arg_USES PREPEND cairn_)
  target_include_directories(cairn_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(cairn_${name} PUBLIC ${arg_USES} ${arg_LINKS})
  if(name STREQUAL "base")
    target_precompile_headers(cairn_base PRIVATE ${cairn_common_headers})
  else()
    target_precompile_headers(cairn_${name} REUSE_FROM cairn_base)
  endif()
endfunction()
