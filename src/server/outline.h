#pragma once

#include <absl/container/flat_hash_set.h>

#include <vector>

#include "analysis/query/group_tree.h"

namespace cairn {

// Which groups are expanded, by GroupTree::NameHashOf.
struct Folds {
  absl::flat_hash_set<uint64_t> open;
  absl::flat_hash_set<uint64_t> deep;    // Open with all below them,
  absl::flat_hash_set<uint64_t> closed;  // but for these.
};

// The rows of a table that are in sight, from top to bottom.
struct Outline {
  struct Row {
    GroupTree::GroupId group = 0;
    int32_t parent = -1;  // An index into rows.
    uint32_t depth = 0;
    bool open = false;
  };

  // Browsers cannot scroll through many more.
  static constexpr size_t kMaxRows = 500'000;

  std::vector<Row> rows;
  bool cut = false;

  Outline(GroupTree& tree, GroupTree::GroupId root, const Folds& folds);
};

// The groups to open, to show the path that sorts first for that many levels.
std::vector<uint64_t> TopPath(GroupTree& tree, GroupTree::GroupId root, size_t levels);

}  // namespace cairn
