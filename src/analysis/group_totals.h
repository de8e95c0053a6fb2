#pragma once

#include <absl/container/node_hash_map.h>

#include <memory>
#include <optional>

#include "analysis/block_sums.h"
#include "analysis/group_tree.h"
#include "analysis/table_totals.h"

namespace cairn {

struct Ordering {
  // A column of totals, which sorts downwards, or "name", which sorts each key upwards.
  std::string sort = "weight";
  bool reverse = false;

  bool operator==(const Ordering&) const = default;
};

// One selection's totals for the groups of a tree, worked out as they are asked for. Waits count
// for the part of them that lies in the range.
class GroupTotals {
 public:
  using GroupId = GroupTree::GroupId;

  // The tree must hold all rows that the selection takes. Throws a UsageError for a bad column.
  // `blocks` may be shared by totals that differ only in their range.
  GroupTotals(std::shared_ptr<GroupTree> tree, const Profile& profile, const Selection& selection,
              const std::vector<std::string>& columns, const Ordering& ordering,
              BlockSums<Tally>& blocks);
  GroupTotals(const GroupTotals&) = delete;

  GroupTree& tree() { return *tree_; }
  const View& view() const { return view_; }
  size_t column_count() const { return columns_.size(); }
  std::string_view UnitOf(size_t column) const { return totals_.UnitOf(columns_[column]); }

  // Those that hold selected events, in order. It stays valid while this lives.
  std::span<const GroupId> ChildrenOf(GroupId group);
  bool HasChildren(GroupId group);
  bool IsEmpty(GroupId group) { return TalliesOf(group)->empty(); }
  // These two are as Weight::Of gives them.
  uint64_t WeightOf(GroupId group) { return TalliesOf(group)->sum; }
  uint64_t SelfOf(GroupId group);
  // A percentage is of the group `whole`.
  TableTotals::Value ValueOf(GroupId group, size_t column, GroupId whole);

 private:
  // Valid until the next call.
  const Tally* TalliesOf(GroupId group);
  TableTotals::Value Compute(GroupId group, TableTotals::Total total, GroupId whole);
  void Sort(std::vector<GroupId>& groups);

  std::shared_ptr<GroupTree> tree_;
  View view_;
  TableTotals totals_;
  std::vector<TableTotals::Total> columns_;
  std::optional<TableTotals::Total> sort_;  // Nothing for names.
  bool reverse_;
  std::vector<Tally> of_classes_;  // For each class, each measure.
  std::vector<Tally> of_groups_;
  std::vector<uint32_t> slots_;  // Each group's place in of_groups_.
  absl::node_hash_map<GroupId, std::vector<GroupId>> children_;
};

}  // namespace cairn
