#include "analysis/group_totals.h"

#include <algorithm>

#include "analysis/selected_sums.h"

namespace cairn {
namespace {

constexpr uint32_t kNoSlot = UINT32_MAX;

}  // namespace

GroupTotals::GroupTotals(std::shared_ptr<GroupTree> tree, const Profile& profile,
                         const Selection& selection, const std::vector<std::string>& columns,
                         const Ordering& ordering, BlockSums<Tally>& blocks)
    : tree_(std::move(tree)),
      view_(profile, selection),
      totals_(view_),
      reverse_(ordering.reverse) {
  for (const std::string& name : columns) columns_.push_back(totals_.Parse(name));
  if (ordering.sort != "name") sort_ = totals_.Parse(ordering.sort);
  const size_t stride = totals_.measures();
  of_classes_ = SumSelected(
      view_, blocks, tree_->class_count() * stride,
      [&groups = *tree_, stride](size_t row) { return groups.ClassOf(row) * stride; },
      [&](size_t row, uint64_t weight, Tally* tallies) {
        if (totals_.Counts(row, weight)) totals_.Add(row, weight, tallies);
      });
}

const Tally* GroupTotals::TalliesOf(GroupId id) {
  if (id >= slots_.size()) slots_.resize(std::max<size_t>(id + 1, 2 * slots_.size()), kNoSlot);
  if (slots_[id] != kNoSlot) return &of_groups_[slots_[id]];
  const GroupTree::Group& group = tree()[id];
  const GroupTree::Group& parent = tree()[group.parent];
  if (parent.begin == group.begin && parent.end == group.end && slots_[group.parent] != kNoSlot) {
    return &of_groups_[slots_[id] = slots_[group.parent]];
  }
  const size_t stride = totals_.measures();
  slots_[id] = of_groups_.size();
  of_groups_.resize(of_groups_.size() + stride);
  Tally* sums = &of_groups_[slots_[id]];
  for (uint32_t place = group.begin; place < group.end; ++place) {
    const Tally* tallies = &of_classes_[tree_->ClassAt(place) * stride];
    for (size_t i = 0; i < stride; ++i) sums[i].Add(tallies[i]);
  }
  return sums;
}

uint64_t GroupTotals::SelfOf(GroupId id) {
  const GroupTree::Group& group = tree()[id];
  if (tree_->SymbolOf(id) != nullptr && tree_->inverted()) {
    const bool innermost =
        group.parent == GroupTree::kRoot || tree()[group.parent].level != group.level;
    return innermost ? WeightOf(id) : 0;
  }
  // A process or a thread spends no time itself, if a stack follows.
  if (tree_->SymbolOf(id) == nullptr && group.level + 1 < tree_->keys().size()) return 0;
  uint64_t self = 0;
  for (uint32_t place = group.begin; place < group.own_end; ++place) {
    self += of_classes_[tree_->ClassAt(place) * totals_.measures()].sum;
  }
  return self;
}

bool GroupTotals::HasChildren(GroupId id) {
  const GroupTree::Group& group = tree()[id];
  const bool is_last = group.level + 1 == tree_->keys().size();
  for (uint32_t place = is_last ? group.own_end : group.begin; place < group.end; ++place) {
    if (!of_classes_[tree_->ClassAt(place) * totals_.measures()].empty()) return true;
  }
  return false;
}

std::span<const GroupTotals::GroupId> GroupTotals::ChildrenOf(GroupId id) {
  const auto [entry, added] = children_.try_emplace(id);
  std::vector<GroupId>& children = entry->second;
  if (!added) return children;
  tree_->Split(id);
  for (uint32_t i = 0; i < tree()[id].children; ++i) {
    const GroupId child = tree()[id].first_child + i;
    if (!IsEmpty(child)) children.push_back(child);
  }
  if (children.size() > 1) Sort(children);
  return children;
}

void GroupTotals::Sort(std::vector<GroupId>& groups) {
  struct Item {
    double number = 0;
    std::string text;
    uint64_t weight = 0;
    GroupId id = 0;
  };
  std::vector<Item> items;
  items.reserve(groups.size());
  for (const GroupId id : groups) {
    Item& item = items.emplace_back(Item{.weight = WeightOf(id), .id = id});
    if (sort_) {
      item.number = -std::visit([](auto value) { return static_cast<double>(value); },
                                Compute(id, *sort_, GroupTree::kRoot));
    } else if (tree_->keys()[tree()[id].level].is_number) {
      item.number = static_cast<double>(tree()[id].key);
    } else {
      item.text = tree_->TextOf(id);
    }
  }
  std::ranges::stable_sort(items, [&](const Item& a, const Item& b) {
    const auto order = std::tie(a.number, a.text) <=> std::tie(b.number, b.text);
    return std::is_eq(order) ? a.weight > b.weight : std::is_lt(order) != reverse_;
  });
  std::ranges::transform(items, groups.begin(), &Item::id);
}

TableTotals::Value GroupTotals::ValueOf(GroupId group, size_t column, GroupId whole) {
  return Compute(group, columns_[column], whole);
}

TableTotals::Value GroupTotals::Compute(GroupId group, TableTotals::Total total, GroupId whole) {
  const uint64_t self = total.statistic == TableTotals::Statistic::kSelf ? SelfOf(group) : 0;
  const uint64_t all = WeightOf(whole);
  return totals_.Compute(total, TalliesOf(group), self, all);
}

}  // namespace cairn
