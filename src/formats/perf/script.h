#pragma once

#include "formats/input.h"

namespace cairn {

bool IsPerfScript(Bytes start);
// Reads what `perf script` prints, with or without call chains.
void ReadPerfScript(const Input& input, ProfileBuilder& builder);

}  // namespace cairn
