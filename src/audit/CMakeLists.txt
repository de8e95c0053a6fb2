cairn_stage(audit USES unwind symbols)
