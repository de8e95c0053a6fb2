cairn_stage(profile USES base LINKS PkgConfig::libzstd ZLIB::ZLIB absl::time)
# Their loops over rows are several times quicker with vector instructions.
set_source_files_properties(file/column_codec.cc file/file_block.cc PROPERTIES COMPILE_OPTIONS -O3
                            SKIP_PRECOMPILE_HEADERS ON)
