cairn_stage(machine USES unwind symbols)
target_include_directories(cairn_machine PRIVATE ${PROJECT_SOURCE_DIR}/include)
