#pragma once

#include "formats/input.h"

namespace cairn {

// Any JSON object is taken for a profile, so that the reader can say what it is instead.
bool IsJsonObject(Bytes start);
// Reads JSON, as text or in slabs, in whichever format its keys show.
void ReadJsonProfile(const Input& input, ProfileBuilder& builder);

}  // namespace cairn
