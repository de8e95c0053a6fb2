pkg_check_modules(liblzma REQUIRED IMPORTED_TARGET liblzma)
find_library(IBERTY_LIBRARY iberty REQUIRED)
cairn_stage(symbols USES binary
            LINKS PkgConfig::libdw PkgConfig::liblzma PkgConfig::re2
                  ZLIB::ZLIB llvm_demangle ${IBERTY_LIBRARY})
