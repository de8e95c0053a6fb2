#pragma once

#include "capture/keeper.h"
#include "capture/output_file.h"
#include "profile/facts.h"

namespace cairn {

// A stretch of what the flight recorder holds.
struct Window {
  FileDescriptor held;  // From RecentParts.
  Nanoseconds from = 0;
  Nanoseconds to = 0;
  facts::Sums sums;  // Of that time alone.
};

// Writes it as a recording of its own, which starts at `from`, and then claims the output's path.
RecordTotals WriteWindow(Window window, OutputFile& output);

}  // namespace cairn
