#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace cairn {

// The last number on the line of /proc/TASK/status that has this key. Absent if the task has gone.
std::optional<uint64_t> TaskStatusNumber(uint32_t task, std::string_view key, int base = 10);

}  // namespace cairn
