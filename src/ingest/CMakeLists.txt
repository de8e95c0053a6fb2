cairn_stage(ingest USES machine profile LINKS PkgConfig::re2)
