#include "analysis/query/field_text.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "base/text.h"

namespace cairn {

std::string ThreadText(const Profile& profile, ThreadId thread) {
  return fmt::format("{} ({})", profile.threads[thread].name, profile.threads[thread].tid);
}

std::string ProcessText(const Profile& profile, ProcessId process) {
  return fmt::format("{} ({})", profile.processes[process].name, profile.processes[process].pid);
}

std::string CommandLineText(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) {
    if (&word != words.data()) text += ' ';
    text += AsShellWord(word);
  }
  return text;
}

std::vector<std::string> TellingArguments(const Profile& profile) {
  struct Namesakes {
    size_t processes = 0;
    absl::flat_hash_map<std::string_view, size_t> uses;  // How many of them have each argument.
  };
  const auto for_each_argument = [](const Process& process, auto visit) {
    absl::flat_hash_set<std::string_view> seen;
    for (const std::string& word : process.command_line | std::views::drop(1)) {
      // A server that rewrites its title leaves empty ones.
      if (!word.empty()) visit(word, seen.insert(word).second);
    }
  };
  absl::flat_hash_map<std::string_view, Namesakes> by_name;
  for (const Process& process : profile.processes) {
    Namesakes& namesakes = by_name[process.name];
    namesakes.processes += process.command_line.empty() ? 0 : 1;
    for_each_argument(process,
                      [&](std::string_view word, bool is_new) { namesakes.uses[word] += is_new; });
  }
  std::vector<std::string> texts;
  for (const Process& process : profile.processes) {
    Namesakes& namesakes = by_name[process.name];
    size_t fewest_uses = namesakes.processes;
    for_each_argument(process, [&](const std::string& word, bool) {
      fewest_uses = std::min(fewest_uses, namesakes.uses[word]);
    });
    std::string text;
    for_each_argument(process, [&](const std::string& word, bool is_new) {
      const bool tells =
          fewest_uses == namesakes.processes || (is_new && namesakes.uses[word] == fewest_uses);
      if (tells || !text.ends_with("… ")) text += (tells ? AsShellWord(word) : "…") + " ";
    });
    if (!text.empty()) text.pop_back();
    constexpr size_t kMostCharacters = 300;
    const std::string shown = fmt::format("{:.{}}", text, kMostCharacters);
    texts.push_back(shown == text ? text : shown + "…");
  }
  return texts;
}

std::string SourceText(const Profile& profile, const Line& line) {
  const std::string& file = profile.strings[line.file];
  return file.empty() || line.number == 0 ? file : fmt::format("{}:{}", file, line.number);
}

std::string NumberText(int64_t value) {
  return value == kNoNumber ? "none" : std::to_string(value);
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
    case FieldType::kNumber: return NumberText(value);
    default: return std::to_string(value);
  }
}

std::string LabelledFieldText(const Profile& profile, FieldType type, int64_t value) {
  if (type != FieldType::kDuration || value == INT64_MAX || value < 0)
    return FieldText(profile, type, value);
  return fmt::format("{}.{:06}ms", value / kMillisecond, value % kMillisecond);
}

Json FieldJson(const Profile& profile, FieldType type, int64_t value) {
  if (!IsAmount(type)) return FieldText(profile, type, value);
  return value == kNoNumber ? Json() : Json(value);
}

}  // namespace cairn
