#pragma once

#include "formats/input.h"

namespace cairn {

bool IsFolded(Bytes start);
// Reads lines of "root;...;leaf WEIGHT", with or without a process before the root.
void ReadFolded(const Input& input, ProfileBuilder& builder);

}  // namespace cairn
