find_package(GTest REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
include(GoogleTest)

set(patterns *_test.cc support/*.cc)
set(stages cairn_cli)
if(CAIRN_UNIT_TESTS_ONLY)
  set(patterns support/made_profile.cc support/programs.cc)
  set(stages cairn_analysis cairn_capture cairn_formats)
endif()
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*_test.cc ${patterns})
add_executable(cairn_tests ${sources})
cairn_compile_in_groups(cairn_tests)
target_include_directories(cairn_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(cairn_tests PRIVATE ${stages} GTest::gmock_main ${RAPIDCHECK_LIBRARY})
target_compile_options(cairn_tests PRIVATE -O0)
target_precompile_headers(cairn_tests PRIVATE ${cairn_common_headers} <gmock/gmock.h> <nlohmann/json.hpp>)

# The tests find the sources through this link, so that no path is compiled in.
file(CREATE_LINK ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/source SYMBOLIC)
if(CAIRN_UNIT_TESTS_ONLY)
  return()
endif()
add_dependencies(cairn_tests cairn)
gtest_discover_tests(cairn_tests TEST_FILTER -*WholeGuest*
                     NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)

# The viewer's tests, in Chromium.
file(GLOB viewer_tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/ui/tests/*_test.ts)
foreach(script ${viewer_tests})
  get_filename_component(name ${script} NAME_WE)
  add_test(NAME Viewer.${name} COMMAND ${PROJECT_SOURCE_DIR}/ui/run ${script} $<TARGET_FILE:cairn>)
  set_tests_properties(Viewer.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
endforeach()
