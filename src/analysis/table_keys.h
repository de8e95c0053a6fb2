#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/view.h"

namespace cairn {

// A column that events can be grouped by.
struct TableKey {
  std::string name;
  // Equal for the rows of one group. For a stack it is a PathId.
  std::function<int64_t(size_t row)> of;
  // For a stack it takes a SymbolId.
  std::function<std::string(int64_t key)> text;
  bool is_number = false;  // The key itself is the value.
  bool is_stack = false;
};

std::vector<std::string> TableKeyNames(const EventKind& kind);

// Throws a UsageError that lists the columns. The view and the paths must outlive the result.
TableKey MakeTableKey(const std::string& name, const View& view, CallPaths& paths);

}  // namespace cairn
