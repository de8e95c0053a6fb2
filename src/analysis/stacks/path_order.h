#pragma once

#include <vector>

#include "analysis/stacks/call_paths.h"

namespace cairn {

// Ranks call paths depth-first, so that all paths below one have the ranks right after its own.
// It knows the paths that existed when it was made.
class PathOrder {
 public:
  PathOrder() = default;
  explicit PathOrder(const CallPaths& paths);

  uint32_t RankOf(PathId path) const { return places_[path].rank; }
  // The first rank after those of the paths below this one.
  uint32_t EndOf(PathId path) const { return places_[path].end; }
  uint32_t DepthOf(PathId path) const { return places_[path].depth; }
  // The callee of `path` on the way to `below`, which must lie below it.
  PathId StepTowards(PathId path, PathId below) const;

 private:
  struct Place {
    uint32_t rank = 0;
    uint32_t end = 0;
    uint32_t depth = 0;
    uint32_t callees_end = 0;  // In `callees_`. They start where those of the path before end.
  };

  std::vector<Place> places_;
  std::vector<PathId> callees_;
};

}  // namespace cairn
