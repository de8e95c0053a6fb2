pkg_check_modules(liblzma REQUIRED IMPORTED_TARGET liblzma)
cairn_stage(symbols USES binary LINKS PkgConfig::libdw PkgConfig::liblzma ZLIB::ZLIB llvm_demangle)
