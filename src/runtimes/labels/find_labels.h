#pragma once

#include "machine/walks/stack_job.h"

namespace cairn {

// The labels in a copy of a stack, innermost frame first. Those past the frames of a broken walk
// count as its last frame's.
std::vector<FoundLabel> FindLabels(const StackCopy& copy, const Walk& walk);

}  // namespace cairn
