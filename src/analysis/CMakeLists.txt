cairn_stage(analysis USES runtimes profile audit LINKS PkgConfig::re2)

add_executable(large_profile_benchmark EXCLUDE_FROM_ALL
               ${PROJECT_SOURCE_DIR}/bench/programs/large_profile_benchmark.cc)
target_link_libraries(large_profile_benchmark PRIVATE cairn_profile)
set_target_properties(large_profile_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
