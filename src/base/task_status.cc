#include "base/task_status.h"

#include <fmt/format.h>

#include <cstdlib>

#include "base/file_descriptor.h"

namespace cairn {

std::optional<uint64_t> TaskStatusNumber(uint32_t task, std::string_view key, int base) {
  const std::string status = ReadFile(fmt::format("/proc/{}/status", task)).value_or("");
  const size_t start = status.find(fmt::format("\n{}:\t", key));
  if (start == std::string::npos) return std::nullopt;
  const size_t last_tab = status.rfind('\t', status.find('\n', start + 1));
  return std::strtoull(&status[last_tab], nullptr, base);
}

}  // namespace cairn
