#pragma once

#include <functional>
#include <span>

#include "capture/events/recipe.h"

namespace cairn {

inline constexpr size_t kMaxRecordedKinds = 500;

// The events that the arguments of --stackwalk and --on name, each once. Members of groups and
// patterns that this machine lacks are left out. Throws a UsageError for a name that is not known.
std::vector<WantedEvent> ParseEvents(std::span<const std::string> with_stacks,
                                     std::span<const std::string> without_stacks, Tracefs& tracefs);

struct OfferedEvent {
  std::string name;
  std::string_view category;  // "event", "counter", "group", "uprobe" or "tracepoint".
  std::string description;
};

// What ParseEvents accepts on this machine. `warn` is told why tracepoints are missing.
std::vector<OfferedEvent> OfferedEvents(const std::function<void(const std::string&)>& warn);

}  // namespace cairn
