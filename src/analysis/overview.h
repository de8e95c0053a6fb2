#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/query/selection.h"

namespace cairn {

struct EventTotal {
  std::string name;
  uint64_t count = 0;
  uint64_t lost = 0;
};

struct ThreadTotal {
  uint32_t tid = 0;
  std::string name;
  Nanoseconds cpu = 0;
};

struct ProcessTotal {
  ProcessId id = 0;
  Nanoseconds cpu = 0;
  std::vector<ThreadTotal> threads;
};

struct StackHealth {
  uint64_t stacks = 0;
  uint64_t broken = 0;
  std::map<StackEnd, uint64_t> broken_by_cause;
};

struct NamelessModule {
  ModuleId module = 0;
  uint64_t stacks = 0;  // That have a nameless frame in it.
};

// What a recording holds. Lists are heaviest first.
struct Overview {
  std::vector<EventTotal> events;
  std::vector<ProcessTotal> processes;
  Nanoseconds cpu = 0;
  StackHealth health;
  std::vector<NamelessModule> nameless;
};

Overview Summarize(const Profile& profile, const Selection& selection);

}  // namespace cairn
