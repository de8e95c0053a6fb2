cairn_stage(flight USES analysis capture)
