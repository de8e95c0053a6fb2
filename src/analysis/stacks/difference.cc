#include "analysis/stacks/difference.h"

#include <re2/re2.h>

#include <cmath>
#include <limits>
#include <map>

#include "analysis/stacks/hot_functions.h"
#include "analysis/stacks/namesakes.h"
#include "analysis/stacks/noise.h"

namespace cairn {
namespace {

const Profile& NoProfile() {
  static const Profile kNone;
  return kNone;
}

// The figures that are compared, in one list. Each kind has its own 5% of false alarms, but the
// whole and the functions, which decide the gate, share theirs.
struct Figures {
  using List = std::vector<std::pair<Spread, Spread>>;

  static size_t SelfOf(SymbolId function) { return 1 + size_t{2} * function; }
  static size_t TotalOf(SymbolId function) { return SelfOf(function) + 1; }

  List functions;  // The whole comes first.
  List stacks;     // These two by PathId.
  List calls;
};

// Adds one recording, whose weights are to be multiplied by `scale`.
void AddRun(const CallPaths& paths, std::vector<WeightedPaths::Entry> entries,
            std::span<const double> grains, double scale, Spread std::pair<Spread, Spread>::* side,
            Figures& figures) {
  // A second pass adds up the variances as if they were weights, in a unit that cannot overflow.
  double unit = 0;
  for (const double grain : grains) unit = std::max(unit, grain / 1024);
  std::array<std::vector<uint64_t>, 2> by_function;
  std::array<std::vector<uint64_t>, 2> by_path;
  for (const size_t pass : {0, 1}) {
    by_function.at(pass).resize(figures.functions.size());
    by_path.at(pass).resize(figures.stacks.size());
    for (const auto& [function, self, total] : HotFunctions(paths, entries)) {
      by_function.at(pass)[Figures::SelfOf(function)] = self;
      by_function.at(pass)[Figures::TotalOf(function)] = total;
    }
    for (WeightedPaths::Entry& entry : entries) {
      by_function.at(pass)[0] += entry.weight;
      by_path.at(pass)[entry.path] += entry.weight;
      if (pass == 0)
        entry.weight = static_cast<uint64_t>(std::min(
            std::ceil(static_cast<double>(entry.weight) * grains[&entry - entries.data()] / unit),
            1e18));
    }
  }
  const auto add = [&](const std::array<std::vector<uint64_t>, 2>& sums, Figures::List& list) {
    for (size_t i = 0; i < list.size(); ++i)
      (list[i].*side)
          .Add(static_cast<double>(sums[0][i]) * scale,
               static_cast<double>(sums[1][i]) * unit * scale * scale);
  };
  add(by_function, figures.functions);
  add(by_path, figures.stacks);
  for (std::vector<uint64_t>& sums : by_path) {
    for (PathId id = sums.size() - 1; id > 0; --id) sums[paths.nodes()[id].caller] += sums[id];
  }
  add(by_path, figures.calls);
}

// With `wanted_total`, each recording is scaled to that.
SideOfTest AddSide(const CallPaths& paths, const Runs& runs, const std::vector<PathId>& ids,
                   std::optional<double> wanted_total, Spread std::pair<Spread, Spread>::* side,
                   Figures& figures) {
  double events = 0;
  for (size_t run = 0; run < runs.ends.size(); ++run) {
    const size_t first = run > 0 ? runs.ends[run - 1] : 0;
    const auto grains = std::span(runs.grains).subspan(first, runs.ends[run] - first);
    std::vector<WeightedPaths::Entry> entries;
    double total = 0;
    for (const double grain : grains) {
      const WeightedPaths::Entry& entry = runs.weighted.entries[first + entries.size()];
      entries.push_back({entry.process, ids[entry.path], entry.weight});
      total += static_cast<double>(entry.weight);
      events += static_cast<double>(entry.weight) / grain;
    }
    AddRun(paths, std::move(entries), grains, wanted_total && total > 0 ? *wanted_total / total : 1,
           side, figures);
  }
  const double sum = (figures.functions[0].*side).sum;
  return {runs.ends.size(), sum > 0 ? sum / events : 0};
}

std::vector<Change> ChangesOf(const Figures::List& figures, SideOfTest before, SideOfTest after) {
  const auto whole = [](double value) {
    return static_cast<uint64_t>(std::min(std::round(value), 9e18));
  };
  const auto runs = static_cast<double>(after.runs);
  std::vector<Change> changes;
  for (const double margin : MarginsOf(figures, before, after)) {
    const auto& [old, fresh] = figures[changes.size()];
    changes.push_back({whole(old.sum * runs / static_cast<double>(before.runs)), whole(fresh.sum),
                       margin * runs});
  }
  return changes;
}

// By their file names. They are empty for a format that has none.
std::map<std::string_view, std::set<std::string>> BuildsIn(const Runs& runs) {
  std::map<std::string_view, std::set<std::string>> builds;
  for (const Module& module : runs.weighted.paths.profile().modules) {
    if (!module.identity.build_id.empty())
      builds[module.identity.FileName()].insert(module.identity.build_id);
  }
  return builds;
}

}  // namespace

std::vector<PathId> Difference::AddPaths(const CallPaths& from,
                                         const std::vector<std::string>& files) {
  std::vector<SymbolId> names;
  for (const Symbol& symbol : from.symbols()) {
    const Role role = symbol.role >= Role::kMarker ? symbol.role : Role::kNative;
    const std::string& file = files[names.size()];
    const SymbolId name = names.emplace_back(paths_.AddSymbol(symbol.name, file, role));
    functions_.resize(paths_.symbols().size());
    functions_[name] = {symbol.name, file.empty() ? symbol.module : file, !file.empty()};
  }
  std::vector<PathId> ids(from.nodes().size());
  for (PathId id = 1; id < ids.size(); ++id)
    ids[id] = paths_.Extend(ids[from.nodes()[id].caller], names[from.nodes()[id].symbol]);
  return ids;
}

// A function that has no name goes by its address, which means nothing in another build.
void Difference::MarkUnmatched(const Runs& before, const Runs& after) {
  static const RE2 kNameless(R"((.+)\+0x[[:xdigit:]]+)");
  constexpr double kUnknown = std::numeric_limits<double>::infinity();
  auto old_builds = BuildsIn(before);
  auto new_builds = BuildsIn(after);
  std::vector<bool> is_unmatched(functions_.size());
  for (SymbolId id = 0; id < functions_.size(); ++id) {
    FunctionChange& function = functions_[id];
    std::string module;
    if (function.total.before + function.total.after == 0 ||
        !RE2::FullMatch(function.name, kNameless, &module))
      continue;
    const auto old = old_builds.find(module);
    const auto fresh = new_builds.find(module);
    const bool is_in_both = function.total.before > 0 && function.total.after > 0;
    if (old != old_builds.end() && fresh != new_builds.end() ? old->second == fresh->second
                                                             : is_in_both)
      continue;
    rebuilt_modules_.insert(module);
    function.self.margin = function.total.margin = kUnknown;
    is_unmatched[id] = true;
  }
  for (PathId id = 1; id < calls_.size(); ++id) {
    const auto [caller, symbol] = paths_.nodes()[id];
    if (is_unmatched[symbol] || calls_[caller].margin == kUnknown)
      calls_[id].margin = stacks_[id].weight.margin = kUnknown;
  }
}

Difference::Difference(const Runs& before, const Runs& after, bool normalize)
    : paths_(NoProfile()) {
  const auto files = FilesToMatchBy(before.weighted, after.weighted);
  const std::vector<PathId> old_ids = AddPaths(before.weighted.paths, files[0]);
  const std::vector<PathId> new_ids = AddPaths(after.weighted.paths, files[1]);
  const Figures::List for_paths(paths_.nodes().size());
  Figures figures{Figures::List(Figures::SelfOf(functions_.size())), for_paths, for_paths};
  std::optional<double> wanted_total;
  if (normalize)
    wanted_total =
        static_cast<double>(after.weighted.total) / static_cast<double>(after.ends.size());
  SideOfTest old =
      AddSide(paths_, before, old_ids, wanted_total, &std::pair<Spread, Spread>::first, figures);
  SideOfTest fresh =
      AddSide(paths_, after, new_ids, wanted_total, &std::pair<Spread, Spread>::second, figures);
  // A side without events says nothing of what one weighs.
  if (old.event_weight == 0) old.event_weight = std::max(fresh.event_weight, 1.0);
  if (fresh.event_weight == 0) fresh.event_weight = old.event_weight;

  const std::vector<Change> changes = ChangesOf(figures.functions, old, fresh);
  total_ = changes[0];
  for (SymbolId id = 0; id < functions_.size(); ++id) {
    functions_[id].self = changes[Figures::SelfOf(id)];
    functions_[id].total = changes[Figures::TotalOf(id)];
  }
  for (const Change& change : ChangesOf(figures.stacks, old, fresh))
    stacks_.push_back({static_cast<PathId>(stacks_.size()), change});
  calls_ = ChangesOf(figures.calls, old, fresh);
  MarkUnmatched(before, after);

  std::erase_if(stacks_, [](const StackChange& stack) {
    return stack.weight.before + stack.weight.after == 0;
  });
  std::erase_if(functions_, [](const FunctionChange& function) {
    return function.total.before + function.total.after == 0;
  });
  std::ranges::stable_sort(stacks_, std::greater(), [](const StackChange& stack) {
    return std::pair(stack.weight.IsBeyondNoise(), stack.weight.size());
  });
  std::ranges::stable_sort(functions_, std::greater(), [](const FunctionChange& function) {
    return std::tuple(function.self.IsBeyondNoise(), function.total.IsBeyondNoise(),
                      function.self.size(), function.total.size());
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
