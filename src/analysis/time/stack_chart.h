#pragma once

#include <optional>
#include <vector>

#include "analysis/latency/time_spent.h"
#include "analysis/query/view.h"
#include "analysis/stacks/call_paths.h"

namespace cairn {

// One thread's stacks in time order. A sample covers the period before it, as far as the thread had
// a CPU, and a wait covers its length. The time is cut into columns, each of which shows one stack.
// Neighbours that share a call and a state form one box, unless a column or more lies between them.
struct StackChart {
  struct Box {
    uint32_t depth = 0;
    Nanoseconds from = 0;
    Nanoseconds to = 0;
    // How much of that time its events cover. It is less if they have pauses too short to see, and
    // zero for events that are only moments.
    Nanoseconds covered = 0;
    SymbolId symbol = 0;
    CpuState state = CpuState::kRunning;
  };

  static constexpr uint32_t kMaxDepth = 500;
  static constexpr size_t kMaxBoxes = 100'000;

  std::vector<ThreadId> threads;  // Those with selected events or waits, busiest first.
  std::optional<ThreadId> thread;
  std::vector<Box> boxes;  // The running ones come last, to be drawn over the others.
  bool cut = false;        // Deeper calls are left out, to stay within the limits.

  // Shows `wanted` if it has selected events, and else the heaviest thread. The selection must have
  // no transforms.
  StackChart(const Selection& selection, CallPaths& paths, size_t columns,
             std::optional<ThreadId> wanted);
};

}  // namespace cairn
