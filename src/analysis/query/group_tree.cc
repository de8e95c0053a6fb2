#include "analysis/query/group_tree.h"

#include <absl/strings/match.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "analysis/stacks/function_calls.h"
#include "base/error.h"

namespace cairn {

Grouping Grouping::OfCalls(bool inverted) {
  Grouping grouping{.by = {"process_name", "stack"}, .inverted = inverted, .as_call_tree = true};
  if (inverted) grouping.by = {"stack"};
  return grouping;
}

GroupTree::GroupTree(View view, CallPaths& paths, Grouping grouping, std::optional<Cells> cells)
    : view_(std::move(view)), paths_(paths), grouping_(std::move(grouping)), totals_(view_) {
  if (grouping_.by.empty()) {
    throw UsageError(
        fmt::format("--by needs one or more of: {}", fmt::join(TableKeyNames(view_.kind()), ", ")));
  }
  for (const std::string& name : grouping_.by) {
    TableKey key = MakeTableKey(name, view_, paths_);
    if (std::ranges::count(keys_, key.name, &TableKey::name) > 0) {
      throw UsageError(fmt::format("--by has '{}' twice", key.name));
    }
    if (absl::EqualsIgnoreCase(key.name, grouping_.sort)) sort_level_ = keys_.size();
    keys_.push_back(std::move(key));
  }
  for (const std::string& name : grouping_.columns) columns_.push_back(totals_.Parse(name));
  if (!sort_level_) sort_column_ = totals_.Parse(grouping_.sort);

  cells_ = cells ? std::move(*cells) : SumCells();
  ReadKeys();
  if (!grouping_.base.empty()) StartAtBase();
  if (std::ranges::any_of(keys_, &TableKey::is_stack)) path_order_ = PathOrder(paths_);
  if (grouping_.inverted) next_calls_.resize(cells_.size());
  const auto end = static_cast<uint32_t>(order_.size());
  groups_.push_back({.own_end = end, .end = end, .weight = SumWeights(0, end)});
}

Cells GroupTree::SumCells() const {
  Breakdown breakdown = BreakdownFor(keys_, view_.profile());
  breakdown.measures = totals_.fields();
  std::ranges::copy(totals_.exact_columns(), std::back_inserter(breakdown.columns));
  const bool only_weighty =
      grouping_.only_weighty || grouping_.as_call_tree || IsOfHeldMemory(view_.weight().name());
  breakdown.keep = only_weighty ? Breakdown::Keep::kWeighty : Breakdown::Keep::kCounted;
  // Stacks that differ only in their addresses are separate cells of one group.
  constexpr size_t kStacksInGroup = 4;
  if (!grouping_.as_call_tree) {
    const bool by_stack = std::ranges::any_of(keys_, &TableKey::is_stack);
    breakdown.max_cells =
        kMaxGroups * (by_stack || !totals_.exact_columns().empty() ? kStacksInGroup : 1);
  }
  return SumEvents(view_, breakdown);
}

void GroupTree::ReadKeys() {
  const bool names_empty_stacks = !grouping_.as_call_tree || grouping_.inverted;
  cell_keys_.reserve(cells_.size() * keys_.size());
  for (CellId cell = 0; cell < cells_.size(); ++cell) {
    for (const TableKey& key : keys_) {
      int64_t& value = cell_keys_.emplace_back(key.of(cells_.examples, cell));
      if (key.is_stack && value == CallPaths::kEmpty && names_empty_stacks) {
        value = paths_.Extend(CallPaths::kEmpty, CallPaths::kNoStack);
      }
    }
  }
  order_.resize(cells_.size());
  std::iota(order_.begin(), order_.end(), 0);
}

void GroupTree::StartAtBase() {
  FunctionCalls calls(paths_, grouping_.base);
  const bool with_base = !grouping_.as_call_tree;
  const auto from_base = [&](CellId cell, PathId path) {
    if (!grouping_.inverted) return calls.CalleesIn(path, with_base);
    if (with_base) return calls.CallersIn(path);
    const PathId call = calls.OutermostIn(path);
    if (call == CallPaths::kEmpty) return call;
    if (const PathId caller = paths_.nodes()[call].caller; caller != CallPaths::kEmpty)
      return caller;
    // The process stands in as the caller of a root, so that the callers add up to the total.
    const Profile& profile = view_.profile();
    const Process& process =
        profile.processes[profile.threads[cells_.examples.threads[cell]].process];
    return paths_.Extend(CallPaths::kEmpty, paths_.AddSymbol(process.name, "", Role::kProcess));
  };
  order_.clear();
  for (CellId cell = 0; cell < cells_.size(); ++cell) {
    bool has_base = true;
    for (uint32_t level = 0; level < keys_.size(); ++level) {
      int64_t& key = cell_keys_[cell * keys_.size() + level];
      if (keys_[level].is_stack) has_base &= (key = from_base(cell, key)) != CallPaths::kEmpty;
    }
    if (has_base) order_.push_back(cell);
  }
}

uint64_t GroupTree::SumWeights(uint32_t begin, uint32_t end) const {
  uint64_t sum = 0;
  for (uint32_t place = begin; place < end; ++place) sum += cells_.WeightOf(order_[place]);
  return sum;
}

bool GroupTree::HasSelf() const {
  return std::ranges::any_of(keys_, [](const TableKey& key) {
    return key.is_stack || key.depth != TableKey::Depth::kNone;
  });
}

uint64_t GroupTree::SelfOf(GroupId id) const {
  const Group& group = groups_[id];
  if (id == kRoot || !HasSelf()) return 0;
  const bool is_call = keys_[group.level].is_stack;
  if (is_call && grouping_.inverted) {
    const bool is_first = group.parent == kRoot || LevelOf(group.parent) != group.level;
    const bool is_caller_of_base = grouping_.as_call_tree && !grouping_.base.empty();
    return is_first && !is_caller_of_base ? group.weight : 0;
  }
  // Such a key is of the innermost frame.
  if (!is_call && keys_[group.level].depth != TableKey::Depth::kNone) return group.weight;
  const uint32_t next = NextLevelOf(id);
  if (is_call || next == keys_.size()) {
    return SumWeights(group.begin, group.own_end);
  }
  // A process or a thread spends no time itself, but for events that get no group below it.
  uint64_t self = 0;
  for (uint32_t place = group.begin; place < group.end && keys_[next].is_stack; ++place) {
    const CellId cell = order_[place];
    self += KeyOfCell(cell, next) == CallPaths::kEmpty ? cells_.WeightOf(cell) : 0;
  }
  return self;
}

uint32_t GroupTree::FirstOf(GroupId id) const {
  return *std::min_element(order_.begin() + groups_[id].begin, order_.begin() + groups_[id].end);
}

TableTotals::Value GroupTree::ValueOf(GroupId id, size_t column, GroupId whole, Scope scope) const {
  return Compute(id, columns_[column], whole, scope);
}

TableTotals::Value GroupTree::Compute(GroupId id, TableTotals::Total total, GroupId whole,
                                      Scope scope) const {
  using enum TableTotals::Statistic;
  const Group& group = groups_[id];
  Tally tally;
  const bool weight_is_enough =
      total.measure == 0 &&
      (total.statistic == kSum || total.statistic == kPercent || total.statistic == kSelf);
  if (weight_is_enough && scope == Scope::kAll && group.begin < group.end) {
    tally = {0, total.statistic == kSelf ? SelfOf(id) : group.weight, 0, 0};
  } else {
    const uint32_t own_end = NextLevelOf(id) == keys_.size() ? group.own_end : group.begin;
    const uint32_t end = scope == Scope::kAll ? group.end : own_end;
    std::vector<Tally> each;
    for (uint32_t place = group.begin; place < end; ++place) {
      const Tally& own = cells_.TalliesOf(order_[place])[total.measure];
      tally.Add(own);
      if (total.statistic == kPercentile) each.push_back(own);
    }
    if (total.statistic == kPercentile) return TableTotals::PercentileOf(total, std::move(each));
  }
  return totals_.Compute(total, tally, WeightOf(whole));
}

const Symbol* GroupTree::SymbolOf(GroupId id) const {
  return id != kRoot && keys_[LevelOf(id)].is_stack ? &paths_.symbols()[KeyOf(id)] : nullptr;
}

Symbol GroupTree::FrameOf(GroupId id) const {
  if (const Symbol* symbol = SymbolOf(id)) return *symbol;
  return {id == kRoot ? "all" : LabelOf(id), "", Role::kProcess};
}

std::string GroupTree::NameOf(GroupId id) const {
  const Symbol* symbol = SymbolOf(id);
  return symbol != nullptr ? symbol->name : LabelOf(id);
}

std::vector<std::string> GroupTree::LabelsTo(GroupId id) const {
  std::vector<GroupId> way;
  for (; id != kRoot; id = ParentOf(id)) way.push_back(id);
  std::vector<std::string> texts;
  for (; !way.empty(); way.pop_back()) {
    const uint32_t level = LevelOf(way.back());
    std::string text = LabelOf(way.back());
    if (keys_[level].is_stack) std::ranges::replace(text, ';', ':');
    if (level == texts.size()) {
      texts.push_back(std::move(text));
    } else {
      (texts.back() += ';') += text;
    }
  }
  return texts;
}

uint64_t GroupTree::NameHashOf(GroupId id) {
  name_hashes_.resize(groups_.size());
  std::vector<GroupId> missing;
  for (GroupId up = id; name_hashes_[up] == 0; up = ParentOf(up)) missing.push_back(up);
  for (const GroupId group : std::views::reverse(missing)) {
    const Symbol* symbol = SymbolOf(group);
    const std::string text =
        fmt::format("{} {} {} {}", name_hashes_[ParentOf(group)], keys_[LevelOf(group)].name,
                    LabelOf(group), symbol != nullptr ? symbol->module : "");
    name_hashes_[group] = std::hash<std::string>()(text) >> 16 | 1;
  }
  return name_hashes_[id];
}

}  // namespace cairn
