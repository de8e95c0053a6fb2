#include "server/outline.h"

namespace cairn {

Outline::Outline(GroupTotals& totals, GroupTree::GroupId root, const Folds& folds) {
  struct Level {
    std::span<const GroupTree::GroupId> left;
    int32_t parent = -1;
    bool deep = false;
  };
  std::vector<Level> levels = {{totals.ChildrenOf(root)}};
  while (!levels.empty()) {
    Level& level = levels.back();
    if (level.left.empty()) {
      levels.pop_back();
      continue;
    }
    cut = rows.size() == kMaxRows;
    if (cut) return;
    const GroupTree::GroupId group = level.left.front();
    level.left = level.left.subspan(1);
    const uint64_t hash = totals.tree().NameHashOf(group);
    const bool deep = level.deep || folds.deep.contains(hash);
    const bool open = (deep || folds.open.contains(hash)) && !folds.closed.contains(hash) &&
                      totals.HasChildren(group);
    const auto index = static_cast<int32_t>(rows.size());
    rows.push_back({group, level.parent, static_cast<uint32_t>(levels.size() - 1), open});
    if (open) levels.push_back({totals.ChildrenOf(group), index, deep});
  }
}

std::vector<uint64_t> TopPath(GroupTotals& totals, GroupTree::GroupId root, size_t levels) {
  std::vector<uint64_t> hashes;
  for (GroupTree::GroupId group = root; hashes.size() < levels;) {
    const std::span<const GroupTree::GroupId> children = totals.ChildrenOf(group);
    if (children.empty() || !totals.HasChildren(children.front())) break;
    group = children.front();
    hashes.push_back(totals.tree().NameHashOf(group));
  }
  return hashes;
}

}  // namespace cairn
