#pragma once

#include <span>
#include <string_view>

#include "capture/events/recipe.h"

namespace cairn {

inline constexpr std::string_view kCrashEvent = "Crash";
// Whether a process that this signal ends has crashed, and was not asked to end.
bool IsCrash(int signal);

struct NamedEvent {
  std::string_view name;
  std::string_view description;
  Recipe recipe;
};

// A name that stands for other names, which are joined by '+'.
struct EventGroup {
  std::string_view name;
  std::string_view members;
};

// xperf's events that Linux has, and perf's counters.
std::span<const NamedEvent> NamedEvents();
// xperf's groups and kernel flags, and other spellings.
std::span<const EventGroup> EventGroups();
bool IsOnlyOnWindows(std::string_view name);
bool IsHeapEvent(std::string_view name);

}  // namespace cairn
