#include "analysis/call_tree.h"

#include <algorithm>
#include <numeric>

namespace cairn {

CallTree::NodeId CallTree::Child(NodeId parent, SymbolId symbol) {
  const auto [entry, added] = ids_.try_emplace({parent, symbol}, nodes_.size());
  if (added) nodes_.push_back({parent, symbol});
  return entry->second;
}

void CallTree::Seal(const std::vector<Symbol>& symbols) {
  ids_ = {};
  first_child_.assign(nodes_.size() + 1, 0);
  for (NodeId id = nodes_.size(); id-- > 0;) {
    Node& node = nodes_[id];
    node.total += node.self;
    if (id == kRoot) break;
    nodes_[node.parent].total += node.total;
    ++first_child_[node.parent];
  }
  std::inclusive_scan(first_child_.begin(), first_child_.end(), first_child_.begin());
  children_.resize(nodes_.size() - 1);
  for (NodeId id = nodes_.size() - 1; id > kRoot; --id) {
    children_[--first_child_[nodes_[id].parent]] = id;
  }
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    std::sort(children_.begin() + first_child_[id], children_.begin() + first_child_[id + 1],
              [&](NodeId a, NodeId b) {
                return std::tie(nodes_[b].total, symbols[nodes_[a].symbol].name, a) <
                       std::tie(nodes_[a].total, symbols[nodes_[b].symbol].name, b);
              });
  }
}

CallTree CallTree::TopDown(const WeightedPaths& weighted) {
  CallTree tree;
  const std::vector<CallPaths::Node>& paths = weighted.paths.nodes();
  // The node that each path last led to, and under which process.
  std::vector<std::pair<NodeId, NodeId>> known(paths.size());
  std::vector<PathId> missing;
  // Within one process each path is a node of its own, so no node need be looked up.
  auto entries = weighted.entries;
  std::ranges::stable_sort(entries, {}, [](const auto& entry) { return entry.process; });
  for (auto [process, path, weight] : entries) {
    const NodeId top = tree.Child(kRoot, process);
    known[CallPaths::kEmpty] = {top, top};
    for (; known[path].first != top; path = paths[path].caller) missing.push_back(path);
    NodeId node = known[path].second;
    for (; !missing.empty(); missing.pop_back()) {
      tree.nodes_.push_back({node, paths[missing.back()].symbol});
      node = tree.nodes_.size() - 1;
      known[missing.back()] = {top, node};
    }
    tree.AddWeight(node, weight);
  }
  tree.Seal(weighted.paths.symbols());
  return tree;
}

CallTree CallTree::Inverted(const WeightedPaths& weighted) {
  CallTree tree;
  const std::vector<CallPaths::Node>& paths = weighted.paths.nodes();
  for (auto [process, path, weight] : weighted.entries) {
    NodeId node = path == CallPaths::kEmpty ? tree.Child(kRoot, CallPaths::kNoStack) : kRoot;
    for (; path != CallPaths::kEmpty; path = paths[path].caller) {
      node = tree.Child(node, paths[path].symbol);
    }
    tree.AddWeight(node, weight);
  }
  tree.Seal(weighted.paths.symbols());
  tree.ForgetSelfWeights();
  for (const NodeId top : tree.ChildrenOf(kRoot)) tree.nodes_[top].self = tree.nodes_[top].total;
  return tree;
}

}  // namespace cairn
