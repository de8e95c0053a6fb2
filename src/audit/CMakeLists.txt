cairn_stage(audit USES unwind symbols LINKS PkgConfig::re2)
