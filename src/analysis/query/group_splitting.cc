// The part of GroupTree that finds subgroups. It only ever reorders the cells inside a group's
// range, so the ranges of all other groups stay true.
#include <algorithm>

#include "analysis/query/group_tree.h"

namespace cairn {

void GroupTree::SortCells(uint32_t begin, uint32_t end, auto key_of) {
  if (end - begin < 2) return;
  std::vector<std::pair<int64_t, CellId>> keyed;
  keyed.reserve(end - begin);
  for (uint32_t place = begin; place < end; ++place) {
    keyed.emplace_back(key_of(order_[place]), order_[place]);
  }
  const auto by_key = [](const auto& a, const auto& b) { return a.first < b.first; };
  if (std::ranges::is_sorted(keyed, by_key)) return;
  std::ranges::stable_sort(keyed, by_key);
  for (const auto& [key, cell] : keyed) order_[begin++] = cell;
}

void GroupTree::EnterLevel(GroupId parent, uint32_t level, uint32_t begin, uint32_t end) {
  const auto key_at = [&](uint32_t place) { return KeyOfCell(order_[place], level); };
  if (!keys_[level].is_stack) {
    SortCells(begin, end, [&](CellId cell) { return KeyOfCell(cell, level); });
    for (uint32_t place = begin; place < end; ++place) {
      if (place == begin || key_at(place) != groups_.back().key) {
        groups_.push_back({parent, level, key_at(place), place});
      }
      groups_.back().own_end = groups_.back().end = place + 1;
    }
  } else if (grouping_.inverted) {
    for (uint32_t place = begin; place < end; ++place) next_calls_[order_[place]] = key_at(place);
    AddCallers(parent, level, begin, end);
  } else {
    SortCells(begin, end, [&](CellId cell) { return path_order_.RankOf(KeyOfCell(cell, level)); });
    while (begin < end && key_at(begin) == CallPaths::kEmpty) ++begin;
    AddCallees(parent, level, CallPaths::kEmpty, begin, end);
  }
}

// The cells are in the order of their paths, so those of each callee lie together.
void GroupTree::AddCallees(GroupId parent, uint32_t level, PathId path, uint32_t begin,
                           uint32_t end) {
  const auto first_from = [&](uint32_t rank) -> uint32_t {
    return std::partition_point(
               order_.begin() + begin, order_.begin() + end,
               [&](CellId cell) { return path_order_.RankOf(KeyOfCell(cell, level)) < rank; }) -
           order_.begin();
  };
  for (; begin < end; begin = groups_.back().end) {
    const PathId callee = path_order_.StepTowards(path, KeyOfCell(order_[begin], level));
    groups_.push_back({parent, level, paths_.nodes()[callee].symbol, begin,
                       first_from(path_order_.RankOf(callee) + 1),
                       first_from(path_order_.EndOf(callee)), callee});
  }
}

void GroupTree::AddCallers(GroupId parent, uint32_t level, uint32_t begin, uint32_t end) {
  const std::vector<CallPaths::Node>& nodes = paths_.nodes();
  SortCells(begin, end, [&](CellId cell) {
    const auto [caller, symbol] = nodes[next_calls_[cell]];
    return int64_t{symbol} * 2 + (caller != CallPaths::kEmpty ? 1 : 0);
  });
  for (uint32_t place = begin; place < end; ++place) {
    const auto [caller, symbol] = nodes[next_calls_[order_[place]]];
    next_calls_[order_[place]] = caller;
    if (place == begin || symbol != groups_.back().key) {
      groups_.push_back({parent, level, symbol, place, place});
    }
    groups_.back().end = place + 1;
    if (caller == CallPaths::kEmpty) groups_.back().own_end = place + 1;
  }
}

// The child with the most cells gets what the others leave. Otherwise a deep recursion would have
// all of its cells added up again at every level.
void GroupTree::WeighChildren(GroupId id) {
  const Group& parent = groups_[id];
  const std::span<Group> children = std::span(groups_).subspan(parent.first_child);
  Group& largest =
      *std::ranges::max_element(children, {}, [](const Group& one) { return one.end - one.begin; });
  uint64_t rest = parent.weight - SumWeights(parent.begin, children.front().begin);
  for (Group& child : children) {
    if (&child != &largest) rest -= child.weight = SumWeights(child.begin, child.end);
  }
  largest.weight = rest;
}

void GroupTree::Split(GroupId id) {
  const Group group = groups_[id];
  const auto first_child = static_cast<GroupId>(groups_.size());
  if (NextLevelOf(id) < keys_.size()) EnterLevel(id, NextLevelOf(id), group.begin, group.own_end);
  if (grouping_.inverted) {
    AddCallers(id, group.level, group.own_end, group.end);
  } else {
    AddCallees(id, group.level, group.path, group.own_end, group.end);
  }
  groups_[id].first_child = first_child;
  groups_[id].children = groups_.size() - first_child;
  if (groups_[id].children > 0) WeighChildren(id);
  if (groups_[id].children > 1) SortChildren(id);
}

GroupTree::Groups GroupTree::ChildrenOf(GroupId id) {
  if (groups_[id].first_child == 0) Split(id);
  return Groups(groups_[id].first_child, groups_[id].first_child + groups_[id].children);
}

bool GroupTree::HasChildren(GroupId id) {
  const Group& group = groups_[id];
  if (group.own_end < group.end) return true;
  if (group.begin == group.end || NextLevelOf(id) == keys_.size()) return false;
  return !grouping_.as_call_tree || !ChildrenOf(id).empty();
}

// `counted_for` has, for each path, the group below which it was last counted, plus one.
uint64_t GroupTree::CountCallsBelow(GroupId id, std::vector<GroupId>& counted_for) const {
  const std::vector<CallPaths::Node>& nodes = paths_.nodes();
  counted_for.resize(nodes.size());
  uint64_t count = 0;
  for (uint32_t place = groups_[id].begin; place < groups_[id].end; ++place) {
    for (PathId path = KeyOfCell(order_[place], NextLevelOf(id));
         path != CallPaths::kEmpty && counted_for[path] != id + 1; path = nodes[path].caller) {
      counted_for[path] = id + 1;
      ++count;
    }
  }
  return count;
}

uint64_t GroupTree::CountGroups() {
  const auto groups_for = [&](CellId cell, uint32_t level) -> uint32_t {
    return keys_[level].is_stack ? path_order_.DepthOf(KeyOfCell(cell, level)) : 1;
  };
  const bool ends_in_callees = keys_.back().is_stack && !grouping_.inverted;
  std::vector<GroupId> counted_for;
  uint64_t count = 0;
  // Each has how many groups of its level lie on the way to it, itself included.
  for (std::vector<std::pair<GroupId, uint32_t>> pending = {{kRoot, 0}}; !pending.empty();) {
    const auto [id, depth] = pending.back();
    pending.pop_back();
    const Group group = groups_[id];
    count += id != kRoot ? 1 : 0;
    // Below the last key but one, the groups are the distinct paths of the cells.
    if (ends_in_callees && NextLevelOf(id) + 1 == keys_.size() && SymbolOf(id) == nullptr) {
      count += CountCallsBelow(id, counted_for);
      continue;
    }
    // Most groups hang in a chain below a single cell, and need not be made to be counted.
    if (group.end - group.begin == 1) {
      for (uint32_t level = group.level; level < keys_.size(); ++level) {
        count += groups_for(order_[group.begin], level);
      }
      count -= depth;
      continue;
    }
    for (const GroupId child : ChildrenOf(id)) {
      pending.emplace_back(child, LevelOf(child) == group.level ? depth + 1 : 1);
    }
  }
  return count;
}

}  // namespace cairn
