#pragma once

#include <string>
#include <vector>

#include "analysis/stacks/call_paths.h"

namespace cairn {

// Where one function is called in each of the paths that exist when this is made.
class FunctionCalls {
 public:
  // The pattern is an exact name or a /regex/.
  FunctionCalls(CallPaths& paths, const std::string& pattern);

  // Those that match, and are in some path.
  const std::vector<SymbolId>& functions() const { return functions_; }
  // The start of the path, up to and including that call; empty if the path has none.
  PathId OutermostIn(PathId path) const { return outermost_[path]; }
  PathId InnermostIn(PathId path) const { return innermost_[path]; }
  // As OutermostIn. Here and below, a function that is both inlined and called counts as called.
  PathId CallersIn(PathId path);
  // The rest of the path from its innermost call, as a path of its own. All calls of this must
  // agree in `with_call`.
  PathId CalleesIn(PathId path, bool with_call);

 private:
  SymbolId SymbolOfCall(PathId call) const;

  CallPaths& paths_;
  std::vector<SymbolId> functions_;
  absl::flat_hash_map<SymbolId, SymbolId> called_;  // By function: its symbol that is not inlined.
  std::vector<PathId> outermost_;
  std::vector<PathId> innermost_;
  std::vector<PathId> callees_;  // Empty until it is asked for.
};

}  // namespace cairn
