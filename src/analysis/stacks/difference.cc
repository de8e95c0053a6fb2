#include "analysis/stacks/difference.h"

#include <cmath>

#include "analysis/stacks/hot_functions.h"
#include "analysis/stacks/namesakes.h"

namespace cairn {
namespace {

const Profile& NoProfile() {
  static const Profile kNone;
  return kNone;
}

}  // namespace

Difference::Difference(const WeightedPaths& before, const WeightedPaths& after, bool normalize)
    : total_{before.total, after.total}, paths_(NoProfile()) {
  std::vector<Change> by_path;
  std::vector<FunctionChange> by_name;
  const auto files = FilesToMatchBy(before, after);
  for (const auto side : {&Change::before, &Change::after}) {
    const WeightedPaths& weighted = side == &Change::before ? before : after;
    std::vector<SymbolId> names;
    for (const Symbol& symbol : weighted.paths.symbols()) {
      const Role role = symbol.role >= Role::kMarker ? symbol.role : Role::kNative;
      const std::string& file = files[side == &Change::before ? 0 : 1][names.size()];
      const SymbolId name = names.emplace_back(paths_.AddSymbol(symbol.name, file, role));
      by_name.resize(paths_.symbols().size());
      by_name[name].name = symbol.name;
      by_name[name].module = file.empty() ? symbol.module : file;
      by_name[name].has_namesake = !file.empty();
    }
    const std::vector<CallPaths::Node>& nodes = weighted.paths.nodes();
    std::vector<PathId> ids(nodes.size());
    for (PathId id = 1; id < nodes.size(); ++id) {
      ids[id] = paths_.Extend(ids[nodes[id].caller], names[nodes[id].symbol]);
    }
    by_path.resize(paths_.nodes().size());
    std::vector<WeightedPaths::Entry> entries = weighted.entries;
    for (WeightedPaths::Entry& entry : entries) {
      entry.path = ids[entry.path];
      by_path[entry.path].*side += entry.weight;
    }
    for (const auto& [name, self, total] : HotFunctions(paths_, entries)) {
      by_name[name].self.*side = self;
      by_name[name].total.*side = total;
    }
  }

  const auto scaled = [&](Change change) {
    if (!normalize || before.total == 0) return change;
    const long double ratio = static_cast<long double>(after.total) / before.total;
    return Change{static_cast<uint64_t>(std::roundl(ratio * change.before)), change.after};
  };
  total_ = scaled(total_);
  for (PathId id = 0; id < by_path.size(); ++id) {
    if (by_path[id].before + by_path[id].after > 0) stacks_.push_back({id, scaled(by_path[id])});
  }
  for (const auto& [name, module, has_namesake, self, total] : by_name) {
    if (total.before + total.after > 0)
      functions_.push_back({name, module, has_namesake, scaled(self), scaled(total)});
  }
  std::ranges::stable_sort(stacks_, std::greater(),
                           [](const StackChange& stack) { return stack.weight.size(); });
  std::ranges::stable_sort(functions_, std::greater(), [](const FunctionChange& function) {
    return std::pair(function.self.size(), function.total.size());
  });
}

std::vector<std::string> Difference::NamesOf(PathId stack) const {
  if (stack == CallPaths::kEmpty) return {paths_.symbols()[CallPaths::kNoStack].name};
  std::vector<std::string> names;
  for (const SymbolId id : paths_.SymbolsOf(stack)) {
    const Symbol& symbol = paths_.symbols()[id];
    names.push_back(symbol.module.empty() ? symbol.name : WithFile(symbol.name, symbol.module));
  }
  return names;
}

}  // namespace cairn
