#pragma once

#include <vector>

#include "analysis/call_paths.h"
#include "analysis/view.h"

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
