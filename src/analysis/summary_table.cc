#include "analysis/summary_table.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/text.h"

namespace cairn {

SummaryTable::SummaryTable(const View& view, const TableRequest& request)
    : view_(view), paths_(view.profile()), totals_(view), reverse_(request.reverse) {
  if (request.by.empty()) {
    throw UsageError(fmt::format("--by needs one or more of: {}",
                                 fmt::join(TableKeyNames(view.table().kind), ", ")));
  }
  for (const std::string& name : request.by) {
    TableKey key = MakeTableKey(name, view, paths_);
    if (std::ranges::count(keys_, key.name, &TableKey::name) > 0) {
      throw UsageError(fmt::format("--by has '{}' twice", key.name));
    }
    if (absl::EqualsIgnoreCase(key.name, request.sort)) sort_level_ = keys_.size();
    keys_.push_back(std::move(key));
  }
  for (const std::string& name : request.columns) columns_.push_back(totals_.Parse(name));
  if (!sort_level_) sort_column_ = totals_.Parse(request.sort);
  Gather();
  AddUp();
}

SummaryTable::GroupId SummaryTable::Child(GroupIds& ids, const Group& group) {
  const auto [entry, added] =
      ids.try_emplace({group.parent, group.level, group.key}, groups_.size());
  if (!added) return entry->second;
  if (groups_.size() > kMaxGroups) {
    Fail("the table would have over {} groups; select fewer events, or group by fewer columns",
         WithCommas(kMaxGroups));
  }
  groups_.push_back(group);
  own_.resize(groups_.size() * totals_.measures());
  return entry->second;
}

void SummaryTable::Gather() {
  own_.resize(totals_.measures());
  GroupIds ids;
  // The group that each path last led to, and under which group. Paths and the calls of a stack
  // match one to one, so most stacks need no hash map.
  std::vector<std::vector<std::pair<GroupId, GroupId>>> known(keys_.size());
  std::vector<PathId> missing;
  const auto descend = [&](GroupId top, uint32_t level, PathId path) {
    const std::vector<CallPaths::Node>& nodes = paths_.nodes();
    auto& last = known[level];
    if (last.size() < nodes.size()) last.resize(nodes.size(), {UINT32_MAX, 0});
    last[CallPaths::kEmpty] = {top, top};
    for (; last[path].first != top; path = nodes[path].caller) missing.push_back(path);
    GroupId group = last[path].second;
    for (; !missing.empty(); missing.pop_back()) {
      group = Child(ids, {group, level, nodes[missing.back()].symbol});
      last[missing.back()] = {top, group};
    }
    return group;
  };
  view_.ForEachEvent([&](size_t row, uint64_t weight) {
    if (!totals_.Counts(row, weight)) return;
    GroupId group = kRoot;
    for (uint32_t level = 0; level < keys_.size(); ++level) {
      const int64_t key = keys_[level].of(row);
      group = keys_[level].is_stack ? descend(group, level, key) : Child(ids, {group, level, key});
    }
    totals_.Add(row, weight, &own_[group * totals_.measures()]);
  });
}

void SummaryTable::AddUp() {
  all_ = own_;
  self_.resize(groups_.size());
  const size_t stride = totals_.measures();
  for (GroupId id = groups_.size() - 1; id > kRoot; --id) {
    const GroupId parent = groups_[id].parent;
    for (size_t i = 0; i < stride; ++i) all_[parent * stride + i].Add(all_[id * stride + i]);
    self_[id] += WeightOf(id);
    if (groups_[parent].level == groups_[id].level) self_[parent] -= WeightOf(id);
  }
  self_[kRoot] = 0;
  children_.resize(groups_.size() - 1);
  std::iota(children_.begin(), children_.end(), 1);
  Sort(children_, Scope::kAll);
  std::ranges::stable_sort(children_, {}, [&](GroupId id) { return groups_[id].parent; });
}

std::span<const SummaryTable::GroupId> SummaryTable::ChildrenOf(GroupId group) const {
  const auto found = std::ranges::equal_range(children_, group, {},
                                              [&](GroupId id) { return groups_[id].parent; });
  return {found.begin(), found.end()};
}

std::vector<SummaryTable::GroupId> SummaryTable::Rows() const {
  std::vector<GroupId> rows;
  for (GroupId id = 1; id < groups_.size(); ++id) {
    if (!own_[id * totals_.measures()].empty()) rows.push_back(id);
  }
  Sort(rows, Scope::kOwn);
  return rows;
}

void SummaryTable::Sort(std::span<GroupId> ids, Scope scope) const {
  struct Item {
    long double number = 0;  // It holds every int64_t exactly.
    std::string text;
    GroupId id = 0;
  };
  std::vector<Item> items;
  items.reserve(ids.size());
  for (const GroupId id : ids) {
    Item& item = items.emplace_back(Item{.id = id});
    GroupId keyed = id;
    while (scope == Scope::kOwn && sort_level_ && groups_[keyed].level > *sort_level_) {
      keyed = groups_[keyed].parent;
    }
    if (groups_[keyed].level != sort_level_) {
      item.number = -std::visit([](auto value) { return static_cast<long double>(value); },
                                Compute(id, sort_column_, scope));
    } else if (keys_[*sort_level_].is_number) {
      item.number = groups_[keyed].key;
    } else {
      item.text = scope == Scope::kOwn ? KeysOf(id)[*sort_level_] : TextOf(id);
    }
  }
  std::ranges::stable_sort(items, [&](const Item& a, const Item& b) {
    const auto order = std::tie(a.number, a.text) <=> std::tie(b.number, b.text);
    if (std::is_eq(order)) return WeightOf(a.id) > WeightOf(b.id);
    return std::is_lt(order) != reverse_;
  });
  std::ranges::transform(items, ids.begin(), &Item::id);
}

std::string SummaryTable::TextOf(GroupId group) const {
  return keys_[groups_[group].level].text(groups_[group].key);
}

std::vector<std::string> SummaryTable::KeysOf(GroupId group) const {
  std::vector<GroupId> way;
  for (; group != kRoot; group = groups_[group].parent) way.push_back(group);
  std::vector<std::string> texts;
  for (; !way.empty(); way.pop_back()) {
    const uint32_t level = groups_[way.back()].level;
    std::string text = TextOf(way.back());
    if (keys_[level].is_stack) std::ranges::replace(text, ';', ':');
    if (level == texts.size()) {
      texts.push_back(std::move(text));
    } else {
      (texts.back() += ';') += text;
    }
  }
  return texts;
}

SummaryTable::Value SummaryTable::ValueOf(GroupId group, size_t column, Scope scope) const {
  return Compute(group, columns_[column], scope);
}

SummaryTable::Value SummaryTable::Compute(GroupId group, TableTotals::Total column,
                                          Scope scope) const {
  const Tally* tallies = &(scope == Scope::kAll ? all_ : own_)[group * totals_.measures()];
  return totals_.Compute(column, tallies, scope == Scope::kAll ? self_[group] : tallies->sum,
                         WeightOf(kRoot));
}

}  // namespace cairn
