#include "analysis/field_text.h"

#include <fmt/format.h>

namespace cairn {

std::string ThreadText(const Profile& profile, ThreadId thread) {
  return fmt::format("{} ({})", profile.threads[thread].name, profile.threads[thread].tid);
}

std::string ProcessText(const Profile& profile, ProcessId process) {
  return fmt::format("{} ({})", profile.processes[process].name, profile.processes[process].pid);
}

std::string SourceText(const Profile& profile, const Line& line) {
  const std::string& file = profile.strings[line.file];
  return file.empty() || line.number == 0 ? file : fmt::format("{}:{}", file, line.number);
}

std::string FieldText(const Profile& profile, FieldType type, int64_t value) {
  switch (type) {
    case FieldType::kAddress: return fmt::format("{:#x}", static_cast<uint64_t>(value));
    case FieldType::kText: return profile.strings[value];
    case FieldType::kDuration: return value == INT64_MAX ? "never" : std::to_string(value);
    case FieldType::kThread: return value < 0 ? "" : ThreadText(profile, value);
    case FieldType::kStack: {
      std::vector<std::string> names;
      for (const FrameId frame : profile.FramesOf(value)) {
        for (const Line& line : profile.LinesOf(frame))
          names.push_back(profile.NameOf(line.function));
      }
      return fmt::format("{}", fmt::join(names, ";"));
    }
    default: return std::to_string(value);
  }
}

}  // namespace cairn
