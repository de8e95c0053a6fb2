cairn_stage(unwind USES binary LINKS ${ZYDIS_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(cairn_unwind SYSTEM PRIVATE ${llvm_includes})
