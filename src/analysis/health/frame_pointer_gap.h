#pragma once

#include <optional>

#include "analysis/query/selection.h"

namespace cairn {

// What frame pointers would have made of the CPU samples that Cairn walked in user code.
struct FramePointerGap {
  uint64_t samples = 0;
  // The usual estimate: samples in the bytes that any function needs to set up its frame.
  uint64_t prologue_bytes = 0;
  uint64_t in_first_bytes = 0;
  // By the rules: the frame pointer does not lead to the caller of the innermost function, or of
  // some function on the stack. The outermost needs none.
  uint64_t innermost_wrong = 0;
  uint64_t any_wrong = 0;
};

// Absent unless the profile has such samples.
std::optional<FramePointerGap> MeasureFramePointerGap(const Profile& profile,
                                                      const Selection& selection);

}  // namespace cairn
