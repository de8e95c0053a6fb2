#include "ingest/process_details.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include <algorithm>

namespace cairn {
namespace {

// `name` is one step of a cgroup's path, and `outer` and `inner` are its neighbours.
std::string ContainerNamedBy(const std::string& outer, const std::string& name,
                             const std::string& inner) {
  // Docker, Podman, containerd and CRI-O use 64 hex digits: alone under the cgroupfs driver, and
  // after their own name under the systemd driver. `libpod-conmon-ID` and `crio-conmon-ID` hold a
  // monitor that runs outside the container, and do not match.
  static const RE2 kEngineId(
      R"((?:(?:docker|libpod|libpod-payload|cri-containerd|nerdctl|crio)-|.*\.slice:[\w-]+:)?)"
      R"(([0-9a-f]{64})(?:\.scope)?)");
  static const RE2 kLxcPayload(R"(lxc\.payload\.(.+))");
  static const RE2 kNspawnService(R"(systemd-nspawn@(.+)\.service)");
  static const RE2 kMachineScope(R"((?:machine-)?(.+)\.scope)");
  std::string id;
  if (RE2::FullMatch(name, kEngineId, &id) || RE2::FullMatch(name, kLxcPayload, &id)) return id;
  if (outer == "lxc" || outer == "lxc.payload") return name;
  // systemd-nspawn keeps the container in `payload`, and itself in `supervisor`. That also tells it
  // from a virtual machine, which has a scope of the same form.
  const bool is_nspawn =
      (inner != "supervisor" && RE2::FullMatch(name, kNspawnService, &id)) ||
      (inner == "payload" && outer == "machine.slice" && RE2::FullMatch(name, kMachineScope, &id));
  return is_nspawn ? absl::StrReplaceAll(id, {{R"(\x2d)", "-"}}) : "";
}

std::string FindContainer(std::string_view cgroup) {
  // The slashes give the first and the last step an empty neighbour.
  const std::vector<std::string> steps = absl::StrSplit("/" + std::string(cgroup) + "/", '/');
  for (size_t i = steps.size() - 2; i > 0; --i) {
    std::string container = ContainerNamedBy(steps[i - 1], steps[i], steps[i + 1]);
    if (!container.empty()) return container;
  }
  return "";
}

}  // namespace

std::vector<std::string> SplitCommandLine(std::string_view bytes) {
  if (bytes.empty()) return {};
  const bool is_cut = bytes.size() > kMaxCommandLineBytes;
  std::string kept(bytes.substr(0, kMaxCommandLineBytes));
  if (kept.back() == '\0') kept.pop_back();
  std::vector<std::string> words = absl::StrSplit(kept, '\0');
  if (is_cut) words.emplace_back(kCutShortWord);
  return words;
}

std::vector<CgroupPath> ParseCgroups(std::string_view text) {
  std::vector<CgroupPath> paths;
  const std::vector<std::string> lines = absl::StrSplit(std::string(text), '\n');
  for (const std::string& line : lines) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (uint32_t hierarchy = 0; fields.size() == 3 && absl::SimpleAtoi(fields[0], &hierarchy)) {
      paths.push_back({hierarchy, fields[2]});
    }
  }
  return paths;
}

std::string ChooseCgroup(std::vector<CgroupPath> paths) {
  if (paths.empty()) return "";
  std::erase_if(paths, [](const CgroupPath& one) { return one.path == "/"; });
  std::ranges::sort(paths, {}, &CgroupPath::hierarchy);
  for (const CgroupPath& one : paths) {
    if (!ContainerOf(one.path).empty()) return one.path;
  }
  return paths.empty() ? "/" : paths.front().path;
}

std::string ContainerOf(std::string_view cgroup) {
  // Each new process asks, nearly always about the same few paths, and the patterns are slow.
  constexpr size_t kMostRemembered = 256;
  thread_local absl::flat_hash_map<std::string, std::string> remembered;
  if (remembered.size() == kMostRemembered) remembered.clear();
  const auto [entry, added] = remembered.try_emplace(std::string(cgroup));
  if (added) entry->second = FindContainer(cgroup);
  return entry->second;
}

}  // namespace cairn
