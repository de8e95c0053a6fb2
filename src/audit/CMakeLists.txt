cairn_stage(audit USES ingest LINKS PkgConfig::re2)
