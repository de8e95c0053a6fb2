#include "analysis/stacks/path_order.h"

#include <algorithm>
#include <utility>

namespace cairn {

PathOrder::PathOrder(const CallPaths& paths)
    : places_(paths.nodes().size()), callees_(paths.nodes().size()) {
  const std::vector<CallPaths::Node>& nodes = paths.nodes();
  // At first `end` counts the paths below each one, and `callees_end` its callees.
  for (PathId id = nodes.size() - 1; id > CallPaths::kEmpty; --id) {
    Place& caller = places_[nodes[id].caller];
    caller.end += places_[id].end + 1;
    ++caller.callees_end;
  }
  // Then both are the next free place for a callee, and so reach their true values with the last.
  uint32_t callees = 0;
  for (PathId id = CallPaths::kEmpty; id < nodes.size(); ++id) {
    Place& place = places_[id];
    if (id != CallPaths::kEmpty) {
      Place& caller = places_[nodes[id].caller];
      place.rank = std::exchange(caller.end, caller.end + place.end + 1);
      place.depth = caller.depth + 1;
      callees_[caller.callees_end++] = id;
    }
    place.end = place.rank + 1;
    callees += std::exchange(place.callees_end, callees);
  }
}

PathId PathOrder::StepTowards(PathId path, PathId below) const {
  const uint32_t first = path == CallPaths::kEmpty ? 0 : places_[path - 1].callees_end;
  return *std::partition_point(callees_.begin() + first,
                               callees_.begin() + places_[path].callees_end - 1,
                               [&](PathId callee) { return EndOf(callee) <= RankOf(below); });
}

}  // namespace cairn
