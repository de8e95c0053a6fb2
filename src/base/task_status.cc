#include "base/task_status.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

#include "base/file_descriptor.h"

namespace cairn {

std::optional<uint64_t> TaskStatusNumber(uint32_t task, std::string_view key, int base) {
  const std::string folder = task == kOwnProcess ? "self" : std::to_string(task);
  const std::string status = ReadFile(fmt::format("/proc/{}/status", folder)).value_or("");
  const size_t start = status.find(fmt::format("\n{}:\t", key));
  if (start == std::string::npos) return std::nullopt;
  const size_t last_tab = status.rfind('\t', status.find('\n', start + 1));
  return std::strtoull(&status[last_tab], nullptr, base);
}

std::optional<TaskTimes> ReadTaskTimes(uint32_t task) {
  // Counted from the field after the name, which may hold anything.
  enum : uint8_t { kUserField = 11, kSystemField = 12, kStartField = 19 };
  const std::string stat = ReadFile(fmt::format("/proc/{}/stat", task)).value_or("");
  const std::vector<std::string> fields =
      absl::StrSplit(stat.substr(stat.rfind(')') + 1), ' ', absl::SkipEmpty());
  if (fields.size() <= kStartField) return std::nullopt;
  const auto time = [&](size_t field) {
    return std::strtoull(fields[field].c_str(), nullptr, 10) * (kSecond / sysconf(_SC_CLK_TCK));
  };
  return TaskTimes{time(kUserField), time(kSystemField), time(kStartField)};
}

}  // namespace cairn
