#include "analysis/stacks/function_calls.h"

#include <algorithm>

#include "analysis/query/function_pattern.h"

namespace cairn {

FunctionCalls::FunctionCalls(CallPaths& paths, const std::string& pattern)
    : paths_(paths),
      outermost_(paths.nodes().size()),
      innermost_(outermost_.size()),
      callees_(outermost_.size()) {
  const NamePattern wanted(pattern);
  std::vector<bool> matches;
  for (const Symbol& symbol : paths.symbols()) {
    // A regex is for functions, but a marker such as "[broken]" can be asked for by its name.
    const bool is_marker = symbol.role == Role::kMarker && symbol.name == pattern;
    matches.push_back(is_marker || (IsFunction(symbol.role) && wanted.Matches(symbol.name)));
  }
  for (PathId id = 1; id < outermost_.size(); ++id) {
    const auto [caller, symbol] = paths.nodes()[id];
    innermost_[id] = matches[symbol] ? id : innermost_[caller];
    outermost_[id] = outermost_[caller] != CallPaths::kEmpty ? outermost_[caller] : innermost_[id];
    if (!matches[symbol]) continue;
    const Symbol& found = paths.symbols()[symbol];
    functions_.push_back(found.function);
    if (found.role != Role::kInlined) called_[found.function] = symbol;
  }
  std::ranges::sort(functions_);
  functions_.erase(std::unique(functions_.begin(), functions_.end()), functions_.end());
}

SymbolId FunctionCalls::SymbolOfCall(PathId call) const {
  const SymbolId symbol = paths_.nodes()[call].symbol;
  const auto called = called_.find(paths_.symbols()[symbol].function);
  return called != called_.end() ? called->second : symbol;
}

PathId FunctionCalls::CallersIn(PathId path) {
  const PathId call = outermost_[path];
  return call == CallPaths::kEmpty ? call
                                   : paths_.Extend(paths_.nodes()[call].caller, SymbolOfCall(call));
}

PathId FunctionCalls::CalleesIn(PathId path, bool with_call) {
  const PathId call = innermost_[path];
  if (call == CallPaths::kEmpty) return call;
  std::vector<PathId> missing;
  for (; path != call && callees_[path] == CallPaths::kEmpty; path = paths_.nodes()[path].caller) {
    missing.push_back(path);
  }
  PathId rest = callees_[path];
  if (path == call && with_call) rest = paths_.Extend(CallPaths::kEmpty, SymbolOfCall(call));
  for (; !missing.empty(); missing.pop_back()) {
    rest = callees_[missing.back()] = paths_.Extend(rest, paths_.nodes()[missing.back()].symbol);
  }
  return rest;
}

}  // namespace cairn
