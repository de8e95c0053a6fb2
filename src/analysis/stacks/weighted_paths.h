#pragma once

#include <vector>

#include "analysis/query/view.h"
#include "analysis/stacks/call_paths.h"

namespace cairn {

// A view's weight, summed by process name and call path.
struct WeightedPaths {
  struct Entry {
    SymbolId process = 0;
    PathId path = 0;
    uint64_t weight = 0;
  };

  CallPaths paths;
  std::vector<Entry> entries;
  uint64_t total = 0;

  explicit WeightedPaths(const View& view,
                         CallPaths::Detail detail = CallPaths::Detail::kFunctions);
};

}  // namespace cairn
