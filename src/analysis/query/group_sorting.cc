// The part of GroupTree that puts groups in order.
#include <algorithm>

#include "analysis/query/group_tree.h"

namespace cairn {

struct GroupTree::SortItem {
  long double number = 0;  // It holds every int64_t exactly.
  std::string text;
  GroupId id = 0;
};

GroupTree::SortItem GroupTree::SortItemOf(GroupId id, Scope scope) const {
  // A row has all of the keys, and is sorted by the chosen one, whatever its own level.
  GroupId keyed = id;
  while (scope == Scope::kOwn && sort_level_ && LevelOf(keyed) > *sort_level_)
    keyed = ParentOf(keyed);
  const uint32_t level = LevelOf(keyed);
  if (level != sort_level_ && !grouping_.sort_by_names) {
    return {-std::visit([](auto value) { return static_cast<long double>(value); },
                        Compute(id, sort_column_, kRoot, scope)),
            "", id};
  }
  if (keys_[level].is_number) return {static_cast<long double>(KeyOf(keyed)), "", id};
  return {0, scope == Scope::kOwn ? LabelsTo(id)[level] : LabelOf(id), id};
}

std::partial_ordering GroupTree::Compare(const SortItem& a, const SortItem& b) const {
  const std::partial_ordering order = std::tie(a.number, a.text) <=> std::tie(b.number, b.text);
  if (std::is_eq(order)) return WeightOf(b.id) <=> WeightOf(a.id);
  return grouping_.reverse ? 0 <=> order : order;
}

void GroupTree::SortChildren(GroupId parent) {
  const GroupId first = groups_[parent].first_child;
  const std::span<Group> children = std::span(groups_).subspan(first);
  if (grouping_.as_call_tree && keys_[children.front().level].is_stack) {
    const std::vector<Symbol>& symbols = paths_.symbols();
    return std::sort(children.begin(), children.end(), [&](const Group& a, const Group& b) {
      if (a.weight != b.weight)
        return static_cast<int64_t>(a.weight) > static_cast<int64_t>(b.weight);
      return std::tie(symbols[a.key].name, a.key) < std::tie(symbols[b.key].name, b.key);
    });
  }
  std::vector<SortItem> items;
  items.reserve(children.size());
  for (GroupId id = first; id < groups_.size(); ++id) items.push_back(SortItemOf(id, Scope::kAll));
  std::vector<std::optional<uint32_t>> firsts(children.size());
  const auto first_of = [&](GroupId id) {
    if (!firsts[id - first]) firsts[id - first] = FirstOf(id);
    return *firsts[id - first];
  };
  std::ranges::sort(items, [&](const SortItem& a, const SortItem& b) {
    if (const std::partial_ordering order = Compare(a, b); std::is_neq(order))
      return std::is_lt(order);
    return grouping_.as_call_tree ? NameOf(a.id) < NameOf(b.id) : first_of(a.id) < first_of(b.id);
  });
  std::vector<Group> sorted;
  sorted.reserve(items.size());
  for (const SortItem& item : items) sorted.push_back(groups_[item.id]);
  std::ranges::copy(sorted, children.begin());
}

std::vector<GroupTree::GroupId> GroupTree::Rows() {
  for (GroupId id = kRoot; id < groups_.size(); ++id) ChildrenOf(id);
  std::vector<uint32_t> firsts(groups_.size(), UINT32_MAX);
  std::vector<SortItem> items;
  for (GroupId id = groups_.size() - 1; id > kRoot; --id) {
    const Group& group = groups_[id];
    if (NextLevelOf(id) == keys_.size() && group.begin < group.own_end) {
      items.push_back(SortItemOf(id, Scope::kOwn));
      firsts[id] = std::min(firsts[id], *std::min_element(order_.begin() + group.begin,
                                                          order_.begin() + group.own_end));
    }
    firsts[group.parent] = std::min(firsts[group.parent], firsts[id]);
  }
  std::ranges::sort(items, [&](const SortItem& a, const SortItem& b) {
    if (const std::partial_ordering order = Compare(a, b); std::is_neq(order))
      return std::is_lt(order);
    return std::pair(firsts[a.id], a.id) < std::pair(firsts[b.id], b.id);
  });
  std::vector<GroupId> rows(items.size());
  std::ranges::transform(items, rows.begin(), &SortItem::id);
  return rows;
}

}  // namespace cairn
