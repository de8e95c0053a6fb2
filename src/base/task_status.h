#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/clock.h"

namespace cairn {

// The last number on the line of /proc/TASK/status that has this key. Absent if the task has gone.
// kOwnProcess is the caller, even where /proc shows another PID namespace.
inline constexpr uint32_t kOwnProcess = UINT32_MAX;
std::optional<uint64_t> TaskStatusNumber(uint32_t task, std::string_view key, int base = 10);

struct TaskTimes {
  Nanoseconds user = 0;  // These two are of all threads of a process.
  Nanoseconds system = 0;
  Nanoseconds start = 0;  // Since the boot.
};
// From /proc/TASK/stat. Absent if the task has gone.
std::optional<TaskTimes> ReadTaskTimes(uint32_t task);

}  // namespace cairn
