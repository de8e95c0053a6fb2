#pragma once

#include "formats/input.h"

namespace cairn {

bool IsSysprof(Bytes start);
// Reads the CPU samples of a Sysprof capture, a .syscap file.
void ReadSysprof(const Input& input, ProfileBuilder& builder);

}  // namespace cairn
