#pragma once

#include "formats/input.h"

namespace cairn {

bool IsEtl(Bytes start);
// Reads a trace of Event Tracing for Windows, as xperf, WPR and PerfView write it. A module's build
// ID is the identity of its PDB: the GUID and the age, as a symbol store spells them.
void ReadEtl(const Input& input, ProfileBuilder& builder);

}  // namespace cairn
