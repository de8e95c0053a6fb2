cairn_stage(formats USES ingest)
