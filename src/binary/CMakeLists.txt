cairn_stage(binary USES base LINKS PkgConfig::libelf PkgConfig::libdw PkgConfig::libzstd PkgConfig::libdeflate ZLIB::ZLIB)
