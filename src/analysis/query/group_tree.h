#pragma once

#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <vector>

#include "analysis/query/table_keys.h"
#include "analysis/query/table_totals.h"
#include "analysis/stacks/path_order.h"

namespace cairn {

struct Grouping {
  std::vector<std::string> by;  // See TableKeyNames.
  bool inverted = false;        // Stacks are read from callee to caller.
  // Stacks start at this function or /regex/, and events without it are left out. Its callers are
  // those of its outermost call, and its callees those of its innermost.
  std::string base;
  // The form of `cairn tree` and `cairn butterfly`: only events that have weight, equal groups in
  // the order of their names, and no group for the base function or for an empty stack.
  bool as_call_tree = false;
  // Leaves out events that weigh nothing, as preemptions do under the weight `wait`.
  bool only_weighty = false;

  std::vector<std::string> columns;  // See TableTotals::Parse.
  // A column of totals, which sorts downwards, or one of the keys, which sorts its level upwards.
  std::string sort = "weight";
  bool sort_by_names = false;  // Each level upwards by its key, instead.
  bool reverse = false;

  // Each process and its stacks from the root down; or each innermost function and its callers.
  static Grouping OfCalls(bool inverted);
};

// A view's events, grouped by each key in turn. A stack takes one level for each call. Every table,
// tree, butterfly and flame graph is one of these, in the terminal and in the viewer.
//
// It reads the events once, into cells. A group is a range of cells, and its subgroups are found
// only when they are asked for, since few of them are ever shown. It belongs to one thread at a
// time.
class GroupTree {
 public:
  using GroupId = uint32_t;
  using Groups = std::ranges::iota_view<GroupId, GroupId>;
  // Whether a value is of all events in a group, or of those that are in none of its subgroups.
  enum class Scope : uint8_t { kAll, kOwn };

  // It holds all events, and has no key.
  static constexpr GroupId kRoot = 0;
  static constexpr size_t kMaxGroups = 5'000'000;

  // Throws a UsageError for an unknown column, and an Error for too many groups. The profile and
  // the paths must outlive it. `cells`, if given, spare the pass over the events; they must tell
  // apart all that the grouping does.
  GroupTree(View view, CallPaths& paths, Grouping grouping,
            std::optional<Cells> cells = std::nullopt);
  GroupTree(const GroupTree&) = delete;

  const View& view() const { return view_; }
  const Grouping& grouping() const { return grouping_; }
  const std::vector<TableKey>& keys() const { return keys_; }
  bool empty() const { return order_.empty(); }

  // In the order that was asked for. A parent's ID is below its children's.
  Groups ChildrenOf(GroupId group);
  bool HasChildren(GroupId group);
  GroupId ParentOf(GroupId group) const { return groups_[group].parent; }
  // An index into keys().
  uint32_t LevelOf(GroupId group) const { return groups_[group].level; }
  // Equal for the groups of one level that have the same key.
  int64_t KeyOf(GroupId group) const { return groups_[group].key; }
  // All groups but the root, whether or not they have been asked for.
  uint64_t CountGroups();
  // The groups that have events of their own, which is each event once, in the order asked for.
  std::vector<GroupId> Rows();

  // Null unless the group is a call in a stack.
  const Symbol* SymbolOf(GroupId group) const;
  // The same, but a group that is no call counts as a process, and the root is "all".
  Symbol FrameOf(GroupId group) const;
  // These differ only for a call: the second has the suffix of its role.
  std::string NameOf(GroupId group) const;
  std::string LabelOf(GroupId group) const { return keys_[LevelOf(group)].text(KeyOf(group)); }
  // The label of each key on the way to a group. The calls of a stack have ';' between them.
  std::vector<std::string> LabelsTo(GroupId group) const;
  // 48 bits from the texts on the way to the group: the same in another tree, or another run.
  uint64_t NameHashOf(GroupId group);

  // These two are as Weight::Of gives them.
  uint64_t WeightOf(GroupId group) const { return groups_[group].weight; }
  uint64_t SelfOf(GroupId group) const;
  // Only code has weight of its own, so some key must be of the stack.
  bool HasSelf() const;
  // Rises with the time of the group's first event.
  uint32_t FirstOf(GroupId group) const;
  // `column` is an index into the grouping's columns. A percentage is of the group `whole`.
  TableTotals::Value ValueOf(GroupId group, size_t column, GroupId whole = kRoot,
                             Scope scope = Scope::kAll) const;
  std::string_view UnitOf(size_t column) const { return totals_.UnitOf(columns_[column]); }

 private:
  using CellId = uint32_t;
  struct Group {
    GroupId parent = 0;
    uint32_t level = 0;
    int64_t key = 0;
    // Places in `order_`. The cells before `own_end` have no further call in this level.
    uint32_t begin = 0;
    uint32_t own_end = 0;
    uint32_t end = 0;
    PathId path = 0;          // For a call, unless the stacks are inverted.
    GroupId first_child = 0;  // Zero until its children are found.
    uint32_t children = 0;
    uint64_t weight = 0;
  };
  struct SortItem;

  // Reading the cells; group_tree.cc.
  Cells SumCells() const;
  void ReadKeys();
  void StartAtBase();
  int64_t KeyOfCell(CellId cell, uint32_t level) const {
    return cell_keys_[cell * keys_.size() + level];
  }
  uint32_t NextLevelOf(GroupId id) const { return id == kRoot ? 0 : LevelOf(id) + 1; }
  uint64_t SumWeights(uint32_t begin, uint32_t end) const;
  TableTotals::Value Compute(GroupId id, TableTotals::Total total, GroupId whole,
                             Scope scope) const;

  // Finding subgroups; group_splitting.cc.
  void Split(GroupId id);
  void SortCells(uint32_t begin, uint32_t end, auto key_of);
  void EnterLevel(GroupId parent, uint32_t level, uint32_t begin, uint32_t end);
  void AddCallees(GroupId parent, uint32_t level, PathId path, uint32_t begin, uint32_t end);
  void AddCallers(GroupId parent, uint32_t level, uint32_t begin, uint32_t end);
  void WeighChildren(GroupId parent);
  uint64_t CountCallsBelow(GroupId id, std::vector<GroupId>& counted_for) const;

  // Putting them in order; group_sorting.cc.
  SortItem SortItemOf(GroupId id, Scope scope) const;
  std::partial_ordering Compare(const SortItem& a, const SortItem& b) const;
  void SortChildren(GroupId parent);

  View view_;
  CallPaths& paths_;
  Grouping grouping_;
  std::vector<TableKey> keys_;
  TableTotals totals_;
  std::vector<TableTotals::Total> columns_;
  TableTotals::Total sort_column_;
  std::optional<uint32_t> sort_level_;

  Cells cells_;
  std::vector<int64_t> cell_keys_;  // For each cell, each key.
  std::vector<CellId> order_;
  PathOrder path_order_;
  std::vector<PathId> next_calls_;  // By cell: how far an inverted stack has been read.
  std::vector<Group> groups_;
  std::vector<uint64_t> name_hashes_ = {1};  // By group; zero until it is asked for.
};

}  // namespace cairn
