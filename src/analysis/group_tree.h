#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <string>
#include <vector>

#include "analysis/table_keys.h"

namespace cairn {

struct Grouping {
  std::vector<std::string> by;  // See TableKeyNames.
  bool inverted = false;        // Stacks are read from callee to caller.
  // Stacks start at this function or /regex/, and events without it are left out. As in a
  // Butterfly, callers are those of its outermost call, and callees those of its innermost.
  std::string base;

  bool operator==(const Grouping&) const = default;
};

// The groups of a summary table, for asking about many selections in turn. It holds no totals; see
// GroupTotals. Events that agree in every key form a class, so that a selection costs one array
// look-up an event. A group's subgroups are found only when they are asked for.
class GroupTree {
 public:
  using GroupId = uint32_t;
  using ClassId = uint32_t;
  struct Group {
    GroupId parent = 0;
    uint32_t level = 0;  // An index into keys().
    int64_t key = 0;
    // Places in the order of classes. Those before `own_end` have no further call in this level.
    uint32_t begin = 0;
    uint32_t own_end = 0;
    uint32_t end = 0;
    GroupId first_child = 0;  // Zero until its children are found.
    uint32_t children = 0;
    uint64_t name_hash = 0;
  };

  static constexpr GroupId kRoot = 0;
  static constexpr size_t kMaxClasses = 2'000'000;

  // Groups the rows from `first_row` to `end_row`. Throws a UsageError for an unknown column, and
  // TooManyGroups past kMaxClasses. The profile and the paths must outlive it.
  GroupTree(const Profile& profile, const std::string& event, const Grouping& grouping,
            CallPaths& paths, size_t first_row, size_t end_row);
  GroupTree(const GroupTree&) = delete;

  struct TooManyGroups {};

  const std::vector<TableKey>& keys() const { return keys_; }
  bool inverted() const { return inverted_; }
  size_t class_count() const { return cursors_.size(); }
  ClassId ClassOf(size_t row) const { return class_of_row_[row - first_row_]; }
  ClassId ClassAt(uint32_t place) const { return order_[place]; }

  const Group& operator[](GroupId id) const { return groups_[id]; }
  // Finds the group's children, which have consecutive IDs, unless that is done.
  void Split(GroupId id);
  // Null unless the group is a call in a stack.
  const Symbol* SymbolOf(GroupId id) const;
  std::string TextOf(GroupId id) const;
  // 48 bits from the texts on the way to the group: the same in another tree, or another run.
  uint64_t NameHashOf(GroupId id);

 private:
  // The key that a class has next. In a stack, it is the symbol of the node `at`.
  struct Cursor {
    uint32_t level = 0;
    PathId at = 0;
    // A few calls further down. Unlike the end of the path, it is likely to be in the cache.
    PathId ahead = 0;
  };
  struct Height {
    uint32_t depth = 0;
    PathId jump = 0;  // A far ancestor, which makes AncestorAt logarithmic.
  };

  void Classify(size_t end_row);
  void StudyPaths(const std::string& base);
  PathId AncestorAt(PathId path, uint32_t depth) const;
  int64_t KeyOf(ClassId id, uint32_t level) const { return class_keys_[id * keys_.size() + level]; }
  Cursor Enter(ClassId id, uint32_t level) const;
  bool EndsLevel(ClassId id) const;
  void Advance(ClassId id);

  View view_;
  CallPaths& paths_;
  bool inverted_;
  std::vector<TableKey> keys_;
  size_t first_row_;
  std::vector<ClassId> class_of_row_;
  std::vector<int64_t> class_keys_;  // For each class, each key.
  std::vector<Cursor> cursors_;
  std::vector<ClassId> order_;
  std::vector<Height> heights_;  // By PathId.
  std::vector<PathId> bases_;    // By PathId; empty if there is no base function.
  std::vector<Group> groups_;
};

}  // namespace cairn
