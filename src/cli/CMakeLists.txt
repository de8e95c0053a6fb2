cairn_stage(cli USES agent analysis audit capture flight formats live server LINKS CLI11::CLI11)
set_source_files_properties(arguments.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

add_executable(cairn main.cc)
# Nothing refers to a command; each registers itself.
target_link_libraries(cairn PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,cairn_cli>")
target_compile_definitions(cairn PRIVATE CAIRN_VERSION="${PROJECT_VERSION}")
set_target_properties(cairn PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_custom_target(cairn_commit
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/commit.inc
          -P ${PROJECT_SOURCE_DIR}/cmake/write_commit.cmake
  BYPRODUCTS ${CMAKE_CURRENT_BINARY_DIR}/commit.inc
  VERBATIM)
add_dependencies(cairn cairn_commit)
add_dependencies(cairn_generated cairn_commit)
target_include_directories(cairn SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
