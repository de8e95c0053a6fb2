#include "server/comparison.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "server/answers.h"
#include "server/flame_layout.h"
#include "server/outline.h"

namespace cairn {
namespace {

using answers::ListOf;
using FunctionChange = Difference::FunctionChange;

std::vector<ThreadId> NamesakesOf(const std::vector<ThreadId>& threads, const Profile& own,
                                  const Profile& other) {
  const auto names_of = [](const Profile& profile, ThreadId id) {
    return std::pair(profile.processes[profile.threads[id].process].name, profile.threads[id].name);
  };
  std::set<std::pair<std::string, std::string>> wanted;
  for (const ThreadId id : threads) wanted.insert(names_of(own, id));
  std::vector<ThreadId> found;
  for (ThreadId id = 0; id < other.threads.size(); ++id) {
    if (wanted.contains(names_of(other, id))) found.push_back(id);
  }
  return found;
}

Nanoseconds LengthOf(const View& view) {
  const Nanoseconds end = std::min(view.filter().to(), view.profile().Duration());
  return end - std::min(end, view.filter().from());
}

std::string_view TrendOf(const Change& change) {
  if (!change.IsMatched()) return "unmatched";
  if (!change.IsBeyondNoise()) return "noise";
  return change.after > change.before ? "grew" : "shrank";
}

int64_t GrowthOf(const Change& change) {
  return static_cast<int64_t>(change.after - change.before);
}

void Sort(std::vector<const FunctionChange*>& rows, const std::string& column) {
  const auto by = [&](auto key) { std::ranges::stable_sort(rows, std::greater(), key); };
  if (column == "old") by([](const FunctionChange* row) { return row->self.before; });
  if (column == "new") by([](const FunctionChange* row) { return row->self.after; });
  if (column == "self_noise") by([](const FunctionChange* row) { return row->self.margin; });
  if (column == "total") by([](const FunctionChange* row) { return GrowthOf(row->total); });
  if (column == "total_noise") by([](const FunctionChange* row) { return row->total.margin; });
  if (column == "name") std::ranges::stable_sort(rows, {}, &FunctionChange::name);
}

}  // namespace

Comparison::Comparison(Workspace& old, Workspace& fresh, const Query& query) {
  Workspace::Shaped after = fresh.Select(query);
  Workspace::Shaped before = old.Select(query.Taking("from", "oldFrom").Taking("to", "oldTo"));
  if (const auto chosen = after.selection.exact_threads; chosen && &old != &fresh) {
    before.selection.exact_threads = NamesakesOf(*chosen, fresh.recorded(), old.recorded());
    after.selection.exact_threads = NamesakesOf(*chosen, fresh.recorded(), fresh.recorded());
    if (after.selection.exact_threads != chosen)
      doubts_.emplace_back(
          "threads are matched by name, so both sides have all threads of the selected names");
  }
  before.selection.allows_negative = after.selection.allows_negative = false;
  const View old_view(before.shape->profile(), before.selection);
  const View new_view(after.shape->profile(), after.selection);
  const bool normalize = query.Flag("normalize");
  weight_ = std::make_unique<Weight>(new_view.weight());
  difference_ = std::make_unique<Difference>(Runs(old_view), Runs(new_view), normalize);

  if (old_view.empty()) doubts_.emplace_back("the old side has no selected events");
  if (new_view.empty()) doubts_.emplace_back("the new side has no selected events");
  if (!normalize && weight_->name() == kCountField && HaveOtherRates(old_view, new_view))
    doubts_.emplace_back("the two were sampled at different rates, so compare their CPU time");
  const auto [shorter, longer] = std::minmax({LengthOf(old_view), LengthOf(new_view)});
  if (!normalize && !query.Flag("oldFile") && !IsOfHeldMemory(weight_->name()) &&
      shorter < longer / 50 * 49) {
    doubts_.push_back(fmt::format(
        "the old range lasts {:.3f} s and the new {:.3f} s, so consider comparing shares",
        InUnits(LengthOf(old_view), kSecond), InUnits(LengthOf(new_view), kSecond)));
  }
  if (!difference_->rebuilt_modules().empty()) {
    doubts_.push_back(
        fmt::format("functions without names cannot be matched between two builds of {}",
                    fmt::join(difference_->rebuilt_modules(), ", ")));
  }
}

Json Comparison::ValuesOf(const Change& self, const Change& total) const {
  const auto growth = [&](const Change& change) {
    return weight_->Shown(change.after) - weight_->Shown(change.before);
  };
  const auto margin = [&](const Change& change) {
    return change.IsMatched() ? change.margin / static_cast<double>(weight_->divisor()) : -1;
  };
  return ListOf(std::array<Json, 6>{weight_->Shown(self.before), weight_->Shown(self.after),
                                    growth(self), margin(self), growth(total), margin(total)});
}

Json Comparison::Table(const Query& query) const {
  const std::string search = query.Text("search");
  const NamePattern pattern(search);
  std::vector<const FunctionChange*> rows;
  for (const FunctionChange& function : difference_->functions()) {
    if (search.empty() || pattern.Matches(function.name)) rows.push_back(&function);
  }
  if (rows.empty())
    return answers::Empty(search.empty() ? "neither side has selected events"
                                         : "no function matches the search");
  Sort(rows, query.Text("sort"));
  if (query.Flag("reverse")) std::ranges::reverse(rows);
  rows.resize(std::min(rows.size(), Outline::kMaxRows));
  const auto id_of = [](const FunctionChange* row) {
    return answers::IdOfName(row->name, row->module);
  };
  const auto row_at = [&](size_t index) {
    const FunctionChange& row = *rows[index];
    const Json frame =
        Json::Object({{"name", row.name},
                      {"module", row.module},
                      {"role", "native"},
                      {"trend", TrendOf(row.self.IsBeyondNoise() ? row.self : row.total)}});
    return answers::AsFunctionRow(frame, id_of(&row), ValuesOf(row.self, row.total));
  };
  const std::string unit(weight_->unit());
  return Json::Object(
      {{"count", rows.size()},
       {"cut", rows.size() == Outline::kMaxRows},
       {"units", ListOf(std::array{unit, unit, "+" + unit, "±" + unit, "+" + unit, "±" + unit})},
       {"totals", ValuesOf(difference_->total(), difference_->total())},
       {"doubts", ListOf(doubts_)},
       {"unfolded", Json::Array()},
       {"found", answers::Find(query, rows, id_of)},
       {"lineage", Json::Array()},
       {"rows", ListOf(answers::WindowOf(query, rows.size()), row_at)}});
}

Json Comparison::Flame(const Query& query) const {
  const CallPaths& paths = difference_->paths();
  const std::vector<Change>& calls = difference_->calls();
  // What has gone shows too.
  const auto width = [&](PathId id) { return calls[id].before + calls[id].after; };
  if (width(CallPaths::kEmpty) == 0) return answers::Empty("neither side has selected events");
  const auto symbol_of = [&](PathId id) {
    return id == CallPaths::kEmpty ? Symbol{"all", "", Role::kProcess}
                                   : paths.symbols()[paths.nodes()[id].symbol];
  };
  const auto id_of = [&](PathId id) {
    return answers::IdOfName(symbol_of(id).name, symbol_of(id).module);
  };
  std::vector<std::vector<PathId>> callees(calls.size());
  for (PathId id = 1; id < calls.size(); ++id) callees[paths.nodes()[id].caller].push_back(id);
  const auto children = [&](PathId id) {
    std::ranges::stable_sort(callees[id], std::greater(), width);
    return callees[id];
  };
  const FlameLayout layout({children, width, id_of}, query);
  const auto describe = [](const Symbol& symbol) {
    return Json::Object(
        {{"name", symbol.name}, {"module", symbol.module}, {"role", NameOf(symbol.role)}});
  };
  FrameList frames(describe, query);
  const Json boxes = ListOf(layout.boxes, [&](const FlameLayout::Box& box) {
    return ListOf(std::array<Json, 6>{id_of(box.node), box.parent,
                                      frames.IndexOf(symbol_of(box.node)), box.start,
                                      width(box.node), 0});
  });
  const Json changes = ListOf(layout.boxes, [&](const FlameLayout::Box& box) {
    const Change& change = calls[box.node];
    return ListOf(std::array<Json, 3>{weight_->Shown(change.before), weight_->Shown(change.after),
                                      TrendOf(change)});
  });
  return Json::Object({{"unit", weight_->unit()},
                       {"zoomed", layout.zoomed},
                       {"cut", layout.is_cut()},
                       {"frames", frames.json()},
                       {"boxes", boxes},
                       {"changes", changes}});
}

}  // namespace cairn
