#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <vector>

#include "analysis/weighted_paths.h"

namespace cairn {

// Paths merged by their common start. A parent's ID is below its children's.
class CallTree {
 public:
  using NodeId = uint32_t;
  struct Node {
    NodeId parent = 0;
    SymbolId symbol = 0;
    uint64_t self = 0;  // Of the paths that end here.
    uint64_t total = 0;
  };

  // It has no symbol, and holds the total.
  static constexpr NodeId kRoot = 0;

  // Each process, and below it its stacks from the root down.
  static CallTree TopDown(const WeightedPaths& weighted);
  // Each innermost function, and below it its callers. Here a top node's self weight is its total.
  static CallTree Inverted(const WeightedPaths& weighted);

  // To build a tree by hand, make nodes, give them weight, and then seal it.
  NodeId Child(NodeId parent, SymbolId symbol);
  void AddWeight(NodeId node, uint64_t weight) { nodes_[node].self += weight; }
  void Seal(const std::vector<Symbol>& symbols);
  // For a sealed tree of callers, where the end of a path spent no time itself.
  void ForgetSelfWeights() {
    for (Node& node : nodes_) node.self = 0;
  }

  const std::vector<Node>& nodes() const { return nodes_; }
  // Heaviest first.
  std::span<const NodeId> ChildrenOf(NodeId node) const {
    return std::span(children_).subspan(first_child_[node],
                                        first_child_[node + 1] - first_child_[node]);
  }

 private:
  std::vector<Node> nodes_ = {{}};
  absl::flat_hash_map<std::pair<NodeId, SymbolId>, NodeId> ids_;
  std::vector<NodeId> children_;
  std::vector<uint32_t> first_child_;
};

}  // namespace cairn
