cairn_stage(unwind USES binary LINKS ${ZYDIS_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(cairn_unwind SYSTEM PRIVATE ${llvm_includes})

add_executable(fast_walker_benchmark EXCLUDE_FROM_ALL fast/fast_walker_benchmark.cc)
target_link_libraries(fast_walker_benchmark PRIVATE cairn_unwind benchmark unwind)
