#include "live/pages.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <ranges>

#include "analysis/query/cells.h"
#include "analysis/stacks/hot_functions.h"
#include "base/text.h"

namespace cairn {
namespace {

constexpr size_t kMostRows = 1000;

template <typename Key>
std::vector<std::pair<Key, uint64_t>> HeaviestOf(const std::map<Key, uint64_t>& weights) {
  std::vector<std::pair<Key, uint64_t>> list(weights.begin(), weights.end());
  std::ranges::stable_sort(list, std::greater(), &std::pair<Key, uint64_t>::second);
  list.resize(std::min(list.size(), kMostRows));
  return list;
}

class PageMaker {
 public:
  PageMaker(const Profile& profile, const PageChoice& choice)
      : profile_(profile), choice_(choice), view_(profile, SelectionOf(choice)), weighted_(view_) {}

  Page Make() && {
    std::string who = "all processes";
    if (choice_.pid) who = fmt::format("process {}", *choice_.pid);
    if (choice_.pid && !weighted_.entries.empty())
      who =
          fmt::format("{} ({})", weighted_.paths.symbols()[weighted_.entries.front().process].name,
                      *choice_.pid);
    uint64_t lost = 0;
    for (const Loss& loss : profile_.losses) lost += loss.count;
    page_.title =
        fmt::format("{} in the last {:.1f} s, of {}{}", Counted(weighted_.total, "sample"),
                    InUnits(profile_.Duration(), kSecond), who,
                    lost > 0 ? fmt::format("; {} lost", WithCommas(lost)) : "");
    switch (choice_.kind) {
      case PageChoice::Kind::kFunctions: ListFunctions(); break;
      case PageChoice::Kind::kStacks:
        page_.heading = "  Share  Stack, from the innermost function";
        ListStacks(weighted_.entries);
        break;
      case PageChoice::Kind::kProcesses: ListProcesses(); break;
      case PageChoice::Kind::kOneFunction: OpenFunction();
    }
    return std::move(page_);
  }

 private:
  static Selection SelectionOf(const PageChoice& choice) {
    Selection selection;
    if (choice.pid) selection.processes = {std::to_string(*choice.pid)};
    return selection;
  }

  PageChoice Opening(const std::string& function) const {
    return {PageChoice::Kind::kOneFunction, choice_.pid, function};
  }
  std::string Share(uint64_t weight) const {
    return fmt::format("{:6.2f}%", Percent(weight, weighted_.total));
  }
  const Symbol& SymbolOf(SymbolId id) const { return weighted_.paths.symbols()[id]; }

  void ListFunctions() {
    page_.heading = fmt::format("{:>7} {:>7}  {:<20}  Function", "Self", "Total", "Module");
    const std::vector<FunctionWeight> functions = HotFunctions(weighted_);
    for (const auto& [function, self, total] : functions | std::views::take(kMostRows)) {
      const Symbol& symbol = SymbolOf(function);
      page_.rows.push_back({fmt::format("{} {}  {:<20.20}  {}", Share(self), Share(total),
                                        symbol.module, symbol.name),
                            Opening(symbol.name)});
    }
  }

  void ListStacks(const std::vector<WeightedPaths::Entry>& entries) {
    constexpr size_t kMostFrames = 40;
    std::map<PathId, uint64_t> weights;
    for (const auto& [process, path, weight] : entries) weights[path] += weight;
    for (const auto& [path, weight] : HeaviestOf(weights)) {
      const std::vector<SymbolId> symbols = weighted_.paths.SymbolsOf(path);
      if (symbols.empty()) continue;
      std::vector<std::string> names;
      for (const SymbolId id : symbols | std::views::reverse | std::views::take(kMostFrames))
        names.push_back(SymbolOf(id).Decorated());
      page_.rows.push_back({fmt::format("{}  {}", Share(weight), fmt::join(names, " < ")),
                            Opening(SymbolOf(symbols.back()).name)});
    }
  }

  void ListProcesses() {
    page_.heading = "  Share  Process";
    page_.rows.push_back({Share(weighted_.total) + "  All", PageChoice()});
    const std::vector<uint64_t> by_thread = ThreadWeights(view_);
    std::map<ProcessId, uint64_t> weights;
    for (ThreadId id = 0; id < by_thread.size(); ++id)
      weights[profile_.threads[id].process] += by_thread[id];
    for (const auto& [id, weight] : HeaviestOf(weights)) {
      const Process& process = profile_.processes[id];
      page_.rows.push_back({fmt::format("{}  {} ({})", Share(weight), process.name, process.pid),
                            PageChoice{.pid = process.pid}});
    }
  }

  // As in `cairn butterfly`: the callers of its outermost call, and the callees of its innermost.
  void OpenFunction() {
    const auto is_it = [&](SymbolId id) { return SymbolOf(id).name == choice_.function; };
    std::map<std::string, uint64_t> callers;
    std::map<std::string, uint64_t> callees;
    std::vector<WeightedPaths::Entry> with_it;
    uint64_t self = 0;
    uint64_t total = 0;
    for (const WeightedPaths::Entry& entry : weighted_.entries) {
      const std::vector<SymbolId> symbols = weighted_.paths.SymbolsOf(entry.path);
      const auto outermost = std::ranges::find_if(symbols, is_it);
      if (outermost == symbols.end()) continue;
      with_it.push_back(entry);
      total += entry.weight;
      if (outermost != symbols.begin()) callers[SymbolOf(*(outermost - 1)).name] += entry.weight;
      const auto callee = std::find_if(symbols.rbegin(), symbols.rend(), is_it).base();
      (callee == symbols.end() ? self : callees[SymbolOf(*callee).name]) += entry.weight;
    }
    page_.heading = fmt::format("{}  {}, {:.2f}% in itself", Share(total), choice_.function,
                                Percent(self, weighted_.total));
    for (const auto& [title, weights] : {std::pair("Called from", callers), {"Calls", callees}}) {
      if (!weights.empty()) page_.rows.push_back({title});
      for (const auto& [name, weight] : HeaviestOf(weights))
        page_.rows.push_back({fmt::format("{}  {}", Share(weight), name), Opening(name)});
    }
    if (!with_it.empty()) page_.rows.push_back({"Stacks"});
    ListStacks(with_it);
  }

  const Profile& profile_;
  const PageChoice& choice_;
  View view_;
  WeightedPaths weighted_;
  Page page_;
};

}  // namespace

Page MakePage(const Profile& profile, const PageChoice& choice) {
  return PageMaker(profile, choice).Make();
}

}  // namespace cairn
