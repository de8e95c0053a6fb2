# Only curl's headers are needed: the library is loaded when there is a server to deliver to.
pkg_check_modules(libcurl REQUIRED libcurl)
cairn_stage(agent USES analysis capture formats)
target_include_directories(cairn_agent SYSTEM PRIVATE ${libcurl_INCLUDE_DIRS})
target_compile_definitions(cairn_agent PRIVATE CAIRN_VERSION="${PROJECT_VERSION}")
target_link_libraries(cairn_agent PRIVATE PkgConfig::httplib)
set_source_files_properties(metrics_server.cc PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)

add_executable(repeat_store EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/programs/repeat_store.cc)
target_link_libraries(repeat_store PRIVATE cairn_agent)
set_target_properties(repeat_store PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
