#pragma once

#include "formats/input.h"

namespace cairn {

bool IsPerfData(Bytes start);
// Reads what `perf record` writes to a file or a pipe. Copies of stacks are walked here.
void ReadPerfData(const Input& input, ProfileBuilder& builder);
// The same with the files data.0, data.1 and so on that `perf record --threads` leaves beside it.
void ReadPerfFiles(const Input& input, std::span<const Input> others, ProfileBuilder& builder);

}  // namespace cairn
