cairn_stage(runtimes USES unwind LINKS PkgConfig::re2)
target_include_directories(cairn_runtimes PRIVATE ${PROJECT_SOURCE_DIR}/include)
