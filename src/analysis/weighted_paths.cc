#include "analysis/weighted_paths.h"

namespace cairn {

WeightedPaths::WeightedPaths(const View& view, CallPaths::Detail detail)
    : paths(view.profile(), detail) {
  std::vector<SymbolId> names;
  for (const Process& process : view.profile().processes) {
    names.push_back(paths.AddSymbol(process.name, "", Role::kProcess));
  }
  absl::flat_hash_map<std::pair<SymbolId, PathId>, size_t> indexes;
  for (const auto& [process, stack, weight] : view.ByStack()) {
    const PathId path = paths.PathOf(stack);
    const auto [index, added] = indexes.try_emplace({names[process], path}, entries.size());
    if (added) entries.push_back({names[process], path, 0});
    entries[index->second].weight += weight;
    total += weight;
  }
}

}  // namespace cairn
