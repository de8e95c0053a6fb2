#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/table_keys.h"
#include "analysis/table_totals.h"

namespace cairn {

struct TableRequest {
  std::vector<std::string> by;  // See TableKeyNames.
  // count, weight, percent, self, min, mean or max; or sum:, min:, mean: or max: and a field.
  std::vector<std::string> columns = {"count", "weight", "percent", "min", "mean", "max"};
  // A column of either sort. Totals sort downwards and keys upwards, unless reversed.
  std::string sort = "weight";
  bool reverse = false;
};

// Events grouped by each key in turn, as a tree of groups. A stack takes one level for each call.
// The view must outlive it.
class SummaryTable {
 public:
  using GroupId = uint32_t;
  using Value = TableTotals::Value;
  // Whether a value is of all events in a group, or of those that are in none of its subgroups.
  enum class Scope : uint8_t { kAll, kOwn };
  struct Group {
    GroupId parent = 0;
    uint32_t level = 0;  // An index into keys().
    int64_t key = 0;
  };

  // It holds all events, and has no key.
  static constexpr GroupId kRoot = 0;
  static constexpr size_t kMaxGroups = 5'000'000;

  // Throws a UsageError for an unknown column, and an Error past kMaxGroups.
  SummaryTable(const View& view, const TableRequest& request);
  SummaryTable(const SummaryTable&) = delete;

  const std::vector<TableKey>& keys() const { return keys_; }
  const std::vector<Group>& groups() const { return groups_; }
  // In the order asked for.
  std::span<const GroupId> ChildrenOf(GroupId group) const;
  // The groups that have events of their own, which is each event once, in the order asked for.
  std::vector<GroupId> Rows() const;

  std::string TextOf(GroupId group) const;
  // The text of each key on the way to a group. The calls of a stack have ';' between them.
  std::vector<std::string> KeysOf(GroupId group) const;
  // `column` is an index into the request's columns. Weights are in the weight's unit.
  Value ValueOf(GroupId group, size_t column, Scope scope = Scope::kAll) const;
  // As Weight::Of gives it.
  uint64_t WeightOf(GroupId group) const { return all_[group * totals_.measures()].sum; }

 private:
  using GroupIds = absl::flat_hash_map<std::tuple<GroupId, uint32_t, int64_t>, GroupId>;

  void Gather();
  GroupId Child(GroupIds& ids, const Group& group);
  void AddUp();
  Value Compute(GroupId group, TableTotals::Total column, Scope scope) const;
  void Sort(std::span<GroupId> ids, Scope scope) const;

  const View& view_;
  CallPaths paths_;
  std::vector<TableKey> keys_;
  TableTotals totals_;
  std::vector<TableTotals::Total> columns_;
  std::optional<uint32_t> sort_level_;
  TableTotals::Total sort_column_;
  bool reverse_;

  std::vector<Group> groups_ = {{}};
  std::vector<Tally> own_;  // For each group, each measure.
  std::vector<Tally> all_;
  std::vector<uint64_t> self_;
  std::vector<GroupId> children_;  // By parent.
};

}  // namespace cairn
