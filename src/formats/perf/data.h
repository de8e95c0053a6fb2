#pragma once

#include "formats/input.h"

namespace cairn {

bool IsPerfData(Bytes start);
// Reads what `perf record` writes to a file or a pipe. Copies of stacks are walked here.
void ReadPerfData(const Input& input, ProfileBuilder& builder);

}  // namespace cairn
