#pragma once

#include "formats/input.h"

namespace cairn {

bool IsPprof(Bytes start);
// Reads pprof's profile.proto. Each of its samples is one row, at time zero, with a count.
void ReadPprof(const Input& input, ProfileBuilder& builder);

}  // namespace cairn
