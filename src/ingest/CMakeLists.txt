cairn_stage(ingest USES unwind symbols profile)
