#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/query/cells.h"
#include "analysis/stacks/call_paths.h"

namespace cairn {

// A column that events can be grouped by.
struct TableKey {
  // How much of an event's stack the key looks at, from the least to the most.
  enum class Depth : uint8_t { kNone, kFunction, kFrame, kStack };

  std::string name;
  ColumnId column = 0;  // The one that `of` reads.
  // Equal for the rows of one group. For a stack it is a PathId.
  std::function<int64_t(const EventBlock&, size_t row)> of;
  // For a stack it takes a SymbolId.
  std::function<std::string(int64_t key)> text;
  bool is_number = false;  // The key itself is the value.
  bool is_stack = false;
  Depth depth = Depth::kNone;
  Nanoseconds time_step = 1;  // For bins of time, whose texts are their starts in seconds.
};

std::vector<std::string> TableKeyNames(const EventKind& kind);
// The field that a key of this name is, if it is one.
std::optional<size_t> FieldOfKey(const EventKind& kind, const std::string& name);

// Throws a UsageError that lists the columns. The profile and the paths must outlive the result.
TableKey MakeTableKey(const std::string& name, const View& view, CallPaths& paths);

// As few cells as keep apart all events that the keys do.
Breakdown BreakdownFor(const std::vector<TableKey>& keys, const Profile& profile);

}  // namespace cairn
