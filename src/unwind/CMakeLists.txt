cairn_stage(unwind USES binary LINKS ${ZYDIS_LIBRARY})
