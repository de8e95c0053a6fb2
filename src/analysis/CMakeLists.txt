cairn_stage(analysis USES profile symbols unwind LINKS PkgConfig::re2)
