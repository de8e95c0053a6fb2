#include "analysis/butterfly.h"

#include <algorithm>

#include "analysis/function_pattern.h"

namespace cairn {

Butterfly::Butterfly(const WeightedPaths& weighted, const std::string& pattern) {
  const std::vector<CallPaths::Node>& nodes = weighted.paths.nodes();
  const std::vector<Symbol>& symbols = weighted.paths.symbols();
  const NamePattern wanted(pattern);
  std::vector<bool> matches(symbols.size());
  for (SymbolId id = 0; id < symbols.size(); ++id) {
    matches[id] = symbols[id].role < Role::kMarker && wanted.Matches(symbols[id].name);
  }
  std::vector<PathId> outermost(nodes.size());
  std::vector<PathId> innermost(nodes.size());
  for (PathId id = 1; id < nodes.size(); ++id) {
    const auto [caller, symbol] = nodes[id];
    innermost[id] = matches[symbol] ? id : innermost[caller];
    outermost[id] = outermost[caller] != CallPaths::kEmpty ? outermost[caller] : innermost[id];
    if (matches[symbol]) functions.push_back(symbols[symbol].function);
  }
  std::ranges::sort(functions);
  functions.erase(std::unique(functions.begin(), functions.end()), functions.end());

  // The node that each path led to, in either tree.
  std::vector<CallTree::NodeId> caller_of(nodes.size());
  std::vector<CallTree::NodeId> callee_of(nodes.size());
  std::vector<PathId> missing;
  for (auto [process, path, weight] : weighted.entries) {
    const PathId outer = outermost[path];
    const PathId inner = innermost[path];
    if (outer == CallPaths::kEmpty) continue;
    total += weight;
    self += inner == path ? weight : 0;
    recursive += inner != outer ? weight : 0;

    CallTree::NodeId& caller = caller_of[outer];
    if (nodes[outer].caller == CallPaths::kEmpty) {
      caller = callers.Child(CallTree::kRoot, process);
    } else if (caller == CallTree::kRoot) {
      for (PathId id = nodes[outer].caller; id != CallPaths::kEmpty; id = nodes[id].caller) {
        caller = callers.Child(caller, nodes[id].symbol);
      }
    }
    callers.AddWeight(caller, weight);

    for (; path != inner && callee_of[path] == CallTree::kRoot; path = nodes[path].caller) {
      missing.push_back(path);
    }
    CallTree::NodeId callee = callee_of[path];
    for (; !missing.empty(); missing.pop_back()) {
      callee = callee_of[missing.back()] = callees.Child(callee, nodes[missing.back()].symbol);
    }
    if (callee != CallTree::kRoot) callees.AddWeight(callee, weight);
  }
  callers.Seal(symbols);
  callers.ForgetSelfWeights();
  callees.Seal(symbols);
}

}  // namespace cairn
