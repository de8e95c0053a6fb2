#include "server/outline.h"

namespace cairn {

Outline::Outline(GroupTree& tree, GroupTree::GroupId root, const Folds& folds) {
  struct Level {
    GroupTree::Groups left;
    int32_t parent = -1;
    bool deep = false;
  };
  std::vector<Level> levels = {{tree.ChildrenOf(root)}};
  while (!levels.empty()) {
    Level& level = levels.back();
    if (level.left.empty()) {
      levels.pop_back();
      continue;
    }
    cut = rows.size() == kMaxRows;
    if (cut) return;
    const GroupTree::GroupId group = level.left.front();
    level.left = {level.left.begin() + 1, level.left.end()};
    const uint64_t hash = tree.NameHashOf(group);
    const bool deep = level.deep || folds.deep.contains(hash);
    const bool open = (deep || folds.open.contains(hash)) && !folds.closed.contains(hash) &&
                      tree.HasChildren(group);
    const auto index = static_cast<int32_t>(rows.size());
    rows.push_back({group, level.parent, static_cast<uint32_t>(levels.size() - 1), open});
    if (open) levels.push_back({tree.ChildrenOf(group), index, deep});
  }
}

std::vector<uint64_t> TopPath(GroupTree& tree, GroupTree::GroupId root, size_t levels) {
  std::vector<uint64_t> hashes;
  for (GroupTree::GroupId group = root; hashes.size() < levels;) {
    const GroupTree::Groups children = tree.ChildrenOf(group);
    if (children.empty() || !tree.HasChildren(children.front())) break;
    group = children.front();
    hashes.push_back(tree.NameHashOf(group));
  }
  return hashes;
}

}  // namespace cairn
