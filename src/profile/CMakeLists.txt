cairn_stage(profile USES base LINKS PkgConfig::libzstd ZLIB::ZLIB absl::time)
