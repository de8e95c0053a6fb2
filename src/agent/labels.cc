#include "agent/labels.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "profile/facts.h"

namespace cairn {
namespace {

constexpr size_t kLongestLabelValue = 2048;

std::string PodFactOf(const std::string& container) { return "pod:" + container; }

// Scopes, such as a login's, have new names all the time, and each would be a series of its own.
std::string UnitOf(const std::string& cgroup) {
  std::string unit;
  for (const absl::string_view step : absl::StrSplit(cgroup, '/')) {
    if (absl::EndsWith(step, ".service")) unit = std::string(step);
  }
  // So has a service that is started for each connection, whose name ends in a port or a user's ID.
  static const RE2 kConnection(R"(@\d+-(.*:|\d+-)\d+\.service$)");
  RE2::Replace(&unit, kConnection, "@.service");
  return unit;
}

}  // namespace

std::string AsLabelValue(std::string_view text) {
  std::string value = ValidUtf8(text);
  if (value.size() <= kLongestLabelValue) return value;
  size_t end = kLongestLabelValue;
  while ((value[end] & 0xc0) == 0x80) --end;
  return value.substr(0, end);
}

ProcessLabels ProcessLabels::Of(const Process& process, const Profile& slice) {
  ProcessLabels labels{
      .host = std::string(facts::Text(slice, facts::kHost)),
      // Kernel threads are numbered after a slash, and nameless tasks after a colon.
      .program = process.name.substr(0, process.name.find('/')),
      .unit = UnitOf(process.cgroup),
      .container = process.container,
      .command_line = absl::StrJoin(process.command_line, " ")};
  if (labels.program.empty() || labels.program.starts_with(':')) labels.program = "unknown";
  static const RE2 kPod("([^_]+)_([^_]+)_(.+)");
  RE2::FullMatch(std::string(facts::Text(slice, PodFactOf(process.container))), kPod, &labels.pod,
                 &labels.pod_namespace, &labels.container_name);
  // A container may lie in its engine's unit, and a user's programs in that of the user's manager.
  const bool is_units =
      !labels.unit.empty() && labels.container.empty() && !labels.unit.starts_with("user@");
  labels.service =
      is_units ? labels.unit.substr(0, std::min(labels.unit.find('@'), labels.unit.rfind('.')))
               : labels.container_name;
  if (labels.service.empty()) labels.service = labels.program;
  return labels;
}

void NotePods(std::span<const std::string> containers, const std::string& pod_logs,
              ProfileBuilder& slice) {
  // POD_NAMESPACE_CONTAINER-ID.log. The kubelet cuts a long name short, and with it the ID.
  static const RE2 kLog(R"(([^_]+_[^_]+_[^_]+)-([0-9a-f]{12,64})\.log)");
  if (containers.empty()) return;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(pod_logs, error), end; entry != end;
       entry.increment(error)) {
    std::string names;
    std::string id;
    if (!RE2::FullMatch(entry->path().filename().string(), kLog, &names, &id)) continue;
    for (const std::string& container : containers) {
      if (container.starts_with(id)) slice.SetFact(PodFactOf(container), names);
    }
  }
}

std::map<std::string, std::string> ParseLabels(std::span<const std::string> words) {
  // Pyroscope takes 30, and the agent adds up to nine.
  constexpr size_t kMostLabels = 20;
  std::map<std::string, std::string> labels;
  for (const std::string& word : words) {
    const auto [key, value] =
        std::pair<std::string, std::string>(absl::StrSplit(word, absl::MaxSplits('=', 1)));
    if (!RE2::FullMatch(key, R"([A-Za-z][\w.]{0,199})") || value.empty()) {
      throw UsageError(fmt::format(
          "--label takes KEY=VALUE, with a key of letters, digits, _ and . that starts with a "
          "letter, and not '{}'",
          word));
    }
    if (AsLabelValue(value) != value) {
      throw UsageError(fmt::format("the value of --label {} must be UTF-8, of at most {} bytes",
                                   key, kLongestLabelValue));
    }
    labels[key] = value;
  }
  if (labels.size() > kMostLabels)
    throw UsageError(fmt::format("the agent takes at most {} labels", kMostLabels));
  return labels;
}

}  // namespace cairn
