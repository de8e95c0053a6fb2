#pragma once

#include "unwind/walk/full_walker.h"

namespace cairn {

// A record of cairn/label.h on a stack. BPF writes this layout too.
struct FoundLabel {
  uint64_t depth = 0;  // Of the user frame that holds it, from the innermost.
  ProcessAddress address;
  ProcessAddress text;
  ProcessAddress previous;
};

// The labels in a copy of a stack, innermost frame first. Those past the frames of a broken walk
// count as its last frame's.
std::vector<FoundLabel> FindLabels(const StackCopy& copy, const Walk& walk);

}  // namespace cairn
