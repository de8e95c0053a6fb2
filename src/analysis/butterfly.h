#pragma once

#include <string>
#include <vector>

#include "analysis/call_tree.h"

namespace cairn {

// A function's callers and callees, merged across all stacks. A stack counts once, however often
// the function is in it: for the callers of its outermost call, and the callees of its innermost.
struct Butterfly {
  std::vector<SymbolId> functions;  // Those that match, and are in a selected stack.
  uint64_t total = 0;
  uint64_t self = 0;
  uint64_t recursive = 0;  // Of the stacks that hold it more than once.
  // The children of each root are the direct ones. The callers add up to the total, since the
  // process stands in as the caller of a root; the callees add up to the total less self.
  CallTree callers;
  CallTree callees;

  // The pattern is an exact name or a /regex/.
  Butterfly(const WeightedPaths& weighted, const std::string& pattern);
};

}  // namespace cairn
