cairn_stage(ingest USES unwind symbols profile LINKS PkgConfig::re2)
target_include_directories(cairn_ingest PRIVATE ${PROJECT_SOURCE_DIR}/include)
