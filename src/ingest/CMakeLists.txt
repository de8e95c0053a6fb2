cairn_stage(ingest USES unwind symbols profile)
target_include_directories(cairn_ingest PRIVATE ${PROJECT_SOURCE_DIR}/include)
