cairn_stage(analysis USES profile LINKS PkgConfig::re2)
