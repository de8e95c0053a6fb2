#include "capture/running_tasks.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "base/file_descriptor.h"
#include "base/near_matches.h"
#include "base/task_status.h"

namespace cairn {
namespace {

namespace fs = std::filesystem;

std::vector<uint32_t> NumberedEntries(const std::string& folder) {
  std::vector<uint32_t> ids;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (uint32_t id = 0; absl::SimpleAtoi(entry->path().filename().string(), &id))
      ids.push_back(id);
  }
  return ids;
}

void RequireOwnProc() {
  if (ProcShowsOwnNamespace()) return;
  Fail("/proc does not show this PID namespace; mount one that does, as unshare --mount-proc does");
}

void AddThreads(uint32_t pid, Target& target) {
  if (pid == static_cast<uint32_t>(getpid())) return;
  for (const uint32_t tid : NumberedEntries(fmt::format("/proc/{}/task", pid))) {
    target.tasks.push_back({pid, tid});
  }
}

// Since the machine booted. Absent if the task is gone or exiting.
std::optional<Nanoseconds> StartOfLiveTask(TaskId task) {
  // The fields count from the one after the name, which may itself hold spaces.
  constexpr size_t kFlagsField = 6;
  constexpr size_t kStartField = 19;
  constexpr uint64_t kExiting = 4;
  const std::string stat = ReadFile(TaskFile(task, "stat")).value_or("");
  if (stat.find(") ") == std::string::npos) return std::nullopt;
  const std::vector<std::string> fields = absl::StrSplit(stat.substr(stat.rfind(") ") + 2), ' ');
  if (fields.size() <= kStartField || (std::stoull(fields[kFlagsField]) & kExiting) != 0)
    return std::nullopt;
  return std::stoull(fields[kStartField]) * (kSecond / sysconf(_SC_CLK_TCK));
}

}  // namespace

uint32_t OwnPidNamespace() {
  struct stat status{};
  if (stat("/proc/self/ns/pid", &status) != 0) FailWithErrno("cannot read /proc/self/ns/pid");
  return status.st_ino;
}

bool InFirstPidNamespace() {
  constexpr uint32_t kFirstNamespace = 0xeffffffc;
  return OwnPidNamespace() == kFirstNamespace;
}

bool ProcShowsOwnNamespace() {
  std::error_code ignored;
  return fs::read_symlink("/proc/self", ignored) == std::to_string(getpid());
}

uint32_t ProcessOfId(uint32_t id) {
  RequireOwnProc();
  const std::optional<uint32_t> pid = TaskStatusNumber(id, "Tgid");
  if (!pid) Fail("there is no process {} in this PID namespace", id);
  if (*pid == static_cast<uint32_t>(getpid())) Fail("process {} is the recorder itself", id);
  return *pid;
}

std::optional<uint32_t> LiveThreadOf(uint32_t pid) {
  if (StartOfLiveTask({pid, pid})) return pid;
  for (const uint32_t tid : NumberedEntries(fmt::format("/proc/{}/task", pid))) {
    if (StartOfLiveTask({pid, tid})) return tid;
  }
  return std::nullopt;
}

bool HasRunSince(uint32_t pid, Nanoseconds time) {
  const std::optional<Nanoseconds> started = StartOfLiveTask({pid, pid});
  const Nanoseconds since = Now() - time;
  return started && *started + since <= Now(CLOCK_BOOTTIME);
}

Target AllProcesses() {
  RequireOwnProc();
  Target target{.all_processes = true};
  for (const uint32_t pid : NumberedEntries("/proc")) AddThreads(pid, target);
  return target;
}

std::vector<uint32_t> ProcessesNamed(const std::string& name) {
  std::vector<uint32_t> pids;
  std::vector<std::string> names;
  for (const TaskId task : AllProcesses().tasks) {
    if (task.pid != task.tid || !LiveThreadOf(task.pid)) continue;
    std::error_code ignored;
    if (names.emplace_back(ThreadName(task).value_or("")) == name ||
        std::filesystem::read_symlink(TaskFile(task, "exe"), ignored).filename() == name) {
      pids.push_back(task.pid);
    }
  }
  if (pids.empty()) Fail("no process is named '{}'{}", name, DidYouMean(name, names));
  return pids;
}

Target ProcessesWithDescendants(std::span<const uint32_t> pids, const FollowedTasks& left_out) {
  absl::flat_hash_map<uint32_t, std::vector<uint32_t>> children;
  for (const uint32_t pid : NumberedEntries("/proc")) {
    if (const auto parent = TaskStatusNumber(pid, "PPid")) children[*parent].push_back(pid);
  }
  Target target;
  absl::flat_hash_set<uint32_t> seen;
  for (std::vector<uint32_t> next(pids.begin(), pids.end()); !next.empty();) {
    const uint32_t pid = next.back();
    next.pop_back();
    if (left_out.Has(pid) || !seen.insert(pid).second) continue;
    AddThreads(pid, target);
    std::ranges::copy(children[pid], std::back_inserter(next));
  }
  return target;
}

std::string TaskFile(TaskId task, std::string_view name) {
  return fmt::format("/proc/{}/task/{}/{}", task.pid, task.tid, name);
}

std::optional<std::string> ThreadName(TaskId task) {
  std::optional<std::string> name = ReadFile(TaskFile(task, "comm"));
  if (name && name->ends_with('\n')) name->pop_back();
  return name;
}

void AnnounceMappings(uint32_t pid, Nanoseconds time, Ingest& ingest) {
  for (MapRecord& map : ReadMappings(pid, ingest.binaries().processes())) {
    map.time = time;
    ingest.Add(map);
  }
}

void AnnounceTasks(std::span<const TaskId> tasks, Nanoseconds time, Ingest& ingest) {
  for (const TaskId task : tasks) {
    const std::optional<std::string> name = ThreadName(task);
    if (!name) continue;
    const bool is_process = task.pid == task.tid;
    ingest.Add(NameRecord{time, task, *name, is_process});
    if (is_process) AnnounceMappings(task.pid, time, ingest);
  }
}

}  // namespace cairn
