#pragma once

#include <vector>

#include "analysis/stacks/weighted_paths.h"

namespace cairn {

struct FunctionWeight {
  SymbolId function = 0;
  uint64_t self = 0;
  uint64_t total = 0;  // A stack counts once, however often the function is in it.
};

// By falling self weight, then total. The self weights add up to the view's total. If `blame` is
// given, a path's self weight goes to the end of the shorter path that it returns.
std::vector<FunctionWeight> HotFunctions(const CallPaths& paths,
                                         const std::vector<WeightedPaths::Entry>& entries,
                                         const std::function<PathId(PathId)>& blame = nullptr);

// The function that has an event's weight as its own is the last of this path. For a wait it is the
// one that asked for it, since all waits end in the same few functions.
PathId BlamedPart(const EventKind& kind, const CallPaths& paths, PathId path);

// As `cairn top` lists them.
inline std::vector<FunctionWeight> TopFunctions(const EventKind& kind, const CallPaths& paths,
                                                const std::vector<WeightedPaths::Entry>& entries) {
  return HotFunctions(paths, entries, [&](PathId path) { return BlamedPart(kind, paths, path); });
}

inline std::vector<FunctionWeight> HotFunctions(const WeightedPaths& weighted) {
  return HotFunctions(weighted.paths, weighted.entries);
}

}  // namespace cairn
