#include "analysis/stacks/weighted_paths.h"

#include "analysis/query/cells.h"

namespace cairn {

WeightedPaths::WeightedPaths(const View& view, CallPaths::Detail detail)
    : paths(view.profile(), detail) {
  std::vector<SymbolId> names;
  for (const Process& process : view.profile().processes) {
    names.push_back(paths.AddSymbol(process.name, "", Role::kProcess));
  }
  absl::flat_hash_map<std::pair<SymbolId, PathId>, size_t> indexes;
  const Cells cells = SumByStack(view);
  indexes.reserve(cells.size());
  for (size_t cell = 0; cell < cells.size(); ++cell) {
    const ProcessId process = view.profile().threads[cells.examples.threads[cell]].process;
    const PathId path = paths.PathOf(cells.examples.stacks[cell]);
    const uint64_t weight = cells.WeightOf(cell);
    const auto [index, added] = indexes.try_emplace({names[process], path}, entries.size());
    if (added) entries.push_back({names[process], path, 0});
    entries[index->second].weight += weight;
    total += weight;
  }
}

}  // namespace cairn
