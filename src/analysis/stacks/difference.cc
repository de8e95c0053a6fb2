#include "analysis/stacks/difference.h"

#include <array>
#include <cmath>
#include <map>

#include "analysis/stacks/hot_functions.h"
#include "analysis/stacks/source_files.h"

namespace cairn {
namespace {

const Profile& NoProfile() {
  static const Profile kNone;
  return kNone;
}

struct Namesakes {
  std::vector<SymbolId> symbols;
  SourceFiles files;
};

std::map<std::string_view, Namesakes> InterpretedByName(const CallPaths& paths) {
  std::map<std::string_view, const ModuleIdentity*> files;
  for (const Module& module : paths.profile().modules) {
    if (IsInterpreted(module.identity.kind)) files[module.Name()] = &module.identity;
  }
  std::map<std::string_view, Namesakes> by_name;
  for (SymbolId id = 0; id < paths.symbols().size(); ++id) {
    const Symbol& symbol = paths.symbols()[id];
    if (symbol.role != Role::kPython) continue;
    by_name[symbol.name].symbols.push_back(id);
    by_name[symbol.name].files.push_back(files.at(symbol.module));
  }
  return by_name;
}

// For each symbol of each side, what it is matched by besides its name. That is empty, unless it is
// an interpreter's function and another file has one of that name too.
std::array<std::vector<std::string>, 2> FilesToMatchBy(const CallPaths& before,
                                                       const CallPaths& after) {
  std::array names = {std::vector<std::string>(before.symbols().size()),
                      std::vector<std::string>(after.symbols().size())};
  std::map<std::string_view, Namesakes> olds = InterpretedByName(before);
  std::map<std::string_view, Namesakes> news = InterpretedByName(after);
  for (const auto& [name, ignored] : olds) news.try_emplace(name);
  for (const auto& [name, now] : news) {
    const Namesakes& old = olds[name];
    SourceFiles all = now.files;
    std::vector<size_t> places;
    for (const std::optional<size_t> partner : PairFiles(old.files, now.files)) {
      if (!partner) all.push_back(old.files[places.size()]);
      places.push_back(partner.value_or(all.size() - 1));
    }
    if (all.size() == 1) continue;
    const std::vector<std::string> distinct = DistinctNames(all);
    for (size_t i = 0; i < places.size(); ++i) names[0][old.symbols[i]] = distinct[places[i]];
    for (size_t i = 0; i < now.symbols.size(); ++i) names[1][now.symbols[i]] = distinct[i];
  }
  return names;
}

}  // namespace

Difference::Difference(const WeightedPaths& before, const WeightedPaths& after, bool normalize)
    : total_{before.total, after.total}, paths_(NoProfile()) {
  std::vector<Change> by_path;
  std::vector<FunctionChange> by_name;
  const auto files = FilesToMatchBy(before.paths, after.paths);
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
