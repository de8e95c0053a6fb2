# LLVM and curl are slow to load, so they are in a module that only a need for a PDB loads.
cairn_may_include(pdb symbols)
if(CMAKE_CROSSCOMPILING)
  return()
endif()
pkg_check_modules(libcurl REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(libarchive REQUIRED IMPORTED_TARGET libarchive)
execute_process(COMMAND ${LLVM_CONFIG} --libfiles debuginfopdb OUTPUT_VARIABLE llvm_pdb
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_pdb)

add_library(cairn_pdb MODULE llvm_pdb_file.cc module.cc)
target_include_directories(cairn_pdb PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(cairn_pdb SYSTEM PRIVATE ${llvm_includes})
# GCC 13 and 14 warn wrongly of references that are taken out of an llvm::Expected.
target_compile_options(cairn_pdb PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-dangling-reference>)
target_link_libraries(cairn_pdb PRIVATE ${llvm_pdb} PkgConfig::libcurl PkgConfig::libarchive)
set_target_properties(cairn_pdb PROPERTIES
  OUTPUT_NAME cairn-pdb LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} CXX_VISIBILITY_PRESET hidden
  INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(cairn cairn_pdb)
install(TARGETS cairn_pdb LIBRARY DESTINATION lib/cairn)
