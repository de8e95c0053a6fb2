#include "analysis/stacks/hot_functions.h"

#include <algorithm>

#include "analysis/transform/wall_time.h"
#include "analysis/waiting/wait_site.h"
#include "profile/waits.h"

namespace cairn {
namespace {

// Adds each path's weight to its function, unless the function is further up the path too.
void AddTotals(const CallPaths& paths, const std::vector<uint64_t>& below,
               std::vector<FunctionWeight>& functions) {
  const std::vector<CallPaths::Node>& nodes = paths.nodes();
  std::vector<PathId> first_callee(nodes.size());
  std::vector<PathId> next_sibling(nodes.size());
  for (PathId id = 1; id < nodes.size(); ++id) {
    next_sibling[id] = std::exchange(first_callee[nodes[id].caller], id);
  }
  const auto function_of = [&](PathId id) { return paths.symbols()[nodes[id].symbol].function; };
  std::vector<uint32_t> open(functions.size());
  for (PathId id = first_callee[CallPaths::kEmpty]; id != CallPaths::kEmpty;) {
    if (open[function_of(id)]++ == 0) functions[function_of(id)].total += below[id];
    PathId next = first_callee[id];
    for (; next == CallPaths::kEmpty && id != CallPaths::kEmpty; id = nodes[id].caller) {
      --open[function_of(id)];
      next = next_sibling[id];
    }
    id = next;
  }
}

bool IsWait(const EventKind& kind, const CallPaths& paths, PathId path) {
  if (kind.name != kWallEvent)
    return kind.name == waits::kEvent || kind.name == waits::kSampledEvent;
  const std::string& last = paths.symbols()[paths.nodes()[path].symbol].name;
  return last == kBlockedFrame || last == kReadyFrame;
}

}  // namespace

PathId BlamedPart(const EventKind& kind, const CallPaths& paths, PathId path) {
  return IsWait(kind, paths, path) ? UpToAsker(paths, path) : path;
}

std::vector<FunctionWeight> HotFunctions(const CallPaths& paths,
                                         const std::vector<WeightedPaths::Entry>& entries,
                                         const std::function<PathId(PathId)>& blame) {
  const std::vector<CallPaths::Node>& nodes = paths.nodes();
  const std::vector<Symbol>& symbols = paths.symbols();
  std::vector<FunctionWeight> functions(symbols.size());
  for (SymbolId id = 0; id < symbols.size(); ++id) functions[id].function = id;
  std::vector<uint64_t> below(nodes.size());
  for (const auto& [process, whole, weight] : entries) {
    below[whole] += weight;
    const PathId path = blame ? blame(whole) : whole;
    const bool has_frames = path != CallPaths::kEmpty && nodes[path].symbol != CallPaths::kBroken;
    functions[has_frames ? symbols[nodes[path].symbol].function : CallPaths::kNoStack].self +=
        weight;
  }
  for (PathId id = nodes.size() - 1; id > 0; --id) below[nodes[id].caller] += below[id];
  AddTotals(paths, below, functions);
  functions[CallPaths::kNoStack].total = functions[CallPaths::kNoStack].self;
  functions[CallPaths::kBroken].total = 0;

  std::erase_if(functions, [](const FunctionWeight& function) {
    return function.total == 0 && function.self == 0;
  });
  std::ranges::sort(functions, [&](const FunctionWeight& a, const FunctionWeight& b) {
    using Key = std::tuple<int64_t, int64_t, const std::string&>;  // Growth can be negative.
    return Key(b.self, b.total, symbols[a.function].name) <
           Key(a.self, a.total, symbols[b.function].name);
  });
  return functions;
}

}  // namespace cairn
