cairn_stage(symbols USES binary LINKS PkgConfig::libdw ZLIB::ZLIB llvm_demangle)
