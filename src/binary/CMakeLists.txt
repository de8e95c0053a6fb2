cairn_stage(binary USES base LINKS PkgConfig::libelf PkgConfig::libdw ZLIB::ZLIB)
