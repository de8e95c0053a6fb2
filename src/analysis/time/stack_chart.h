#pragma once

#include <optional>
#include <vector>

#include "analysis/query/view.h"
#include "analysis/stacks/call_paths.h"

namespace cairn {

// One thread's stacks in time order. Each column shows the stack of one event, and neighbouring
// columns that share a call form one box.
struct StackChart {
  struct Box {
    uint32_t depth = 0;
    uint32_t first = 0;  // Columns; `end` is exclusive.
    uint32_t end = 0;
    SymbolId symbol = 0;
  };

  static constexpr uint32_t kMaxDepth = 500;
  static constexpr size_t kMaxBoxes = 100'000;

  std::vector<ThreadId> threads;  // Those with selected events, heaviest first.
  std::optional<ThreadId> thread;
  std::vector<Box> boxes;
  bool cut = false;  // Deeper calls are left out, to stay within the limits.

  // Shows `wanted` if it has selected events, and else the heaviest thread.
  StackChart(const View& view, CallPaths& paths, Nanoseconds from, Nanoseconds to, size_t columns,
             std::optional<ThreadId> wanted);
};

}  // namespace cairn
