pkg_check_modules(libxxhash REQUIRED IMPORTED_TARGET libxxhash)
cairn_stage(machine USES unwind symbols LINKS PkgConfig::libxxhash)
target_include_directories(cairn_machine PRIVATE ${PROJECT_SOURCE_DIR}/include)
