# cairn_stage(NAME USES stage... LINKS library...) makes the current folder a library.
# Its *_test.cc files go to the unit tests.
function(cairn_stage name)
  cmake_parse_arguments(arg "" "" "USES;LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "(_test|/main)\\.cc$")
  add_library(cairn_${name} STATIC ${sources})
  list(TRANSFORM arg_USES PREPEND cairn_)
  target_include_directories(cairn_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(cairn_${name} PUBLIC ${arg_USES} ${arg_LINKS})
endfunction()
