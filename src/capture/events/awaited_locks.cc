#include "capture/events/awaited_locks.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/futex.h>
#include <re2/re2.h>
#include <sys/syscall.h>

#include <filesystem>

#include "base/task_status.h"
#include "binary/elf_symbols.h"
#include "capture/running_tasks.h"
#include "capture/sites/probed_binary.h"
#include "symbols/debug_files.h"
#include "symbols/demangle.h"

namespace cairn {
namespace {

constexpr size_t kMostRemembered = 1 << 16;
constexpr uint64_t kLockPi2 = 13;  // Headers before Linux 5.14 lack it.

uint64_t FutexCommand(const cairn_blocked_call& call) {
  return static_cast<uint32_t>(call.arguments[1]) & FUTEX_CMD_MASK;
}

bool WaitsForFutex(const cairn_blocked_call& call) {
  constexpr std::array<uint64_t, 5> kWaits = {FUTEX_WAIT, FUTEX_WAIT_BITSET, FUTEX_WAIT_REQUEUE_PI,
                                              FUTEX_LOCK_PI, kLockPi2};
  return call.number == SYS_futex && std::ranges::count(kWaits, FutexCommand(call)) > 0;
}

bool WaitsForFile(const cairn_blocked_call& call) {
  const auto command = static_cast<int>(call.arguments[1]);
  return call.number == SYS_flock ||
         (call.number == SYS_fcntl && (command == F_SETLKW || command == F_OFD_SETLKW));
}

// The list names the process that took a lock, which may have left it to a child since.
bool StillHas(uint32_t pid, const std::string& file) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/fdinfo", pid), error), end;
       entry != end; entry.increment(error)) {
    if (ReadFile(entry->path()).value_or("").find(fmt::format(" {} {} ", pid, file)) !=
        std::string::npos)
      return true;
  }
  return false;
}

// By each waiting process. /proc/locks lists a lock, and under it those who wait for it.
absl::flat_hash_map<uint32_t, uint32_t> ReadFileLockHolders(const FollowedTasks& followed) {
  static const RE2 kLine(R"(\d+: +(-> +)?\w+ +\w+ +\w+ +(-?\d+) (\S+) )");
  absl::flat_hash_map<uint32_t, uint32_t> holders;
  int holder = 0;
  for (const absl::string_view line : absl::StrSplit(ReadFile("/proc/locks").value_or(""), '\n')) {
    std::string arrow;
    int pid = 0;
    std::string file;
    if (!RE2::PartialMatch(std::string(line), kLine, &arrow, &pid, &file)) continue;
    if (arrow.empty()) holder = pid;
    if (!arrow.empty() && followed.Has(pid) && followed.Has(holder) && StillHas(holder, file))
      holders[pid] = holder;
  }
  return holders;
}

}  // namespace

const std::vector<AwaitedLocks::Variable>& AwaitedLocks::VariablesOf(uint32_t pid,
                                                                     const BinaryMapping& mapping) {
  constexpr size_t kMostBinaries = 256;
  if (variables_.size() > kMostBinaries) variables_.clear();
  const auto [entry, is_new] = variables_.try_emplace(mapping.module->serial());
  const ProbedBinary::Pointer binary = is_new ? ProbedBinary::MappedBy(pid, mapping) : nullptr;
  if (!binary) return entry->second;
  const std::unique_ptr<ElfImage> debug = FindDebugImage(*binary->image, {});
  for (const ElfSymbol& symbol : ReadVariables(debug ? *debug : *binary->image))
    entry->second.push_back(
        {{symbol.address, symbol.address + symbol.size}, std::string(symbol.name)});
  std::ranges::sort(entry->second, {},
                    [](const Variable& variable) { return variable.range.start; });
  return entry->second;
}

std::string AwaitedLocks::NameOfFutex(ProcessState& process, ProcessAddress address,
                                      Nanoseconds time, bool is_shared) {
  // A condition variable waits on either of two of its words. Only what is larger has several
  // locks.
  constexpr uint64_t kLargestLock = 64;
  const std::shared_ptr<const CodeSnapshot> code = process.code.SnapshotAt(time);
  for (const BinaryMapping& mapping : code->mappings()) {
    const auto* image = dynamic_cast<const ElfImage*>(mapping.module->image());
    const ModuleAddress inside = mapping.ToModule(address);
    const auto holds_it = [&](const Section& section) {
      return section.range.start.value != 0 && section.range.Contains(inside);
    };
    if (image == nullptr || std::ranges::none_of(image->sections(), holds_it)) continue;
    const std::vector<Variable>& variables = VariablesOf(process.pid(), mapping);
    const auto after = std::ranges::upper_bound(
        variables, inside, {}, [](const Variable& variable) { return variable.range.start; });
    if (after == variables.begin() || !std::prev(after)->range.Contains(inside))
      return fmt::format("{}+{:#x}", mapping.module->identity().FileName(), inside.value);
    const auto& [range, name] = *std::prev(after);
    if (range.size() <= kLargestLock) return FunctionName(name);
    return fmt::format("{}+{:#x}", FunctionName(name), inside - range.start);
  }
  // Processes that share one have nearly always inherited it, and so its address.
  if (is_shared) return fmt::format("shared futex {:#x}", address.value);
  return fmt::format("futex {:#x} of {}", address.value, process.pid());
}

uint32_t AwaitedLocks::OwnIdOf(uint32_t tid) {
  if (own_ids_.size() > kMostRemembered) own_ids_.clear();
  const auto [entry, is_new] = own_ids_.try_emplace(tid);
  if (is_new) entry->second = TaskStatusNumber(tid, "NSpid").value_or(tid);
  return entry->second;
}

// A futex that inherits priority holds its owner. So does a mutex of glibc, two words further on.
std::optional<ThreadKey> AwaitedLocks::HolderOfFutex(uint32_t pid, const cairn_blocked_call& call) {
  constexpr uint32_t kContended = 2;
  constexpr uint32_t kKindsOfMutex = 1 << 10;
  const auto [lock, recursions, owner, users, kind] = call.words;
  uint32_t id = 0;
  if (FutexCommand(call) == FUTEX_LOCK_PI || FutexCommand(call) == kLockPi2) {
    id = lock & FUTEX_TID_MASK;
  } else if (static_cast<uint32_t>(call.arguments[2]) == kContended && lock == kContended &&
             users > 0 && kind < kKindsOfMutex && (call.arguments[1] & FUTEX_PRIVATE_FLAG) != 0) {
    id = owner;
  }
  if (id == 0) return std::nullopt;
  const auto& followed = context_.followed.pid_by_tid;
  const auto holder = OwnIdOf(pid) == pid
                          ? followed.find(id)
                          : std::ranges::find_if(followed, [&](const auto& task) {
                              return task.second == pid && OwnIdOf(task.first) == id;
                            });
  if (holder == followed.end() || holder->second != pid) return std::nullopt;
  return context_.ingest.ThreadOf({pid, holder->first});
}

std::shared_ptr<AwaitedLock> AwaitedLocks::Of(TaskId task, Nanoseconds time,
                                              const cairn_blocked_call& call,
                                              const std::string& path) {
  if (WaitsForFile(call) && !path.empty()) {
    auto lock = std::make_shared<AwaitedLock>(AwaitedLock{std::make_shared<TextKey>(path)});
    file_waits_.push_back({task.pid, time, lock});
    return lock;
  }
  if (!WaitsForFutex(call)) return nullptr;
  ProcessState& process = *context_.ingest.StateOf(task).process;
  if (names_.size() > kMostRemembered) names_.clear();
  const uint64_t address = call.arguments[0];
  auto& name = names_[{process.recorded->get().key, process.code.last_change(), address}];
  if (!name)
    name = std::make_shared<TextKey>(NameOfFutex(process, ProcessAddress(address), time,
                                                 (call.arguments[1] & FUTEX_PRIVATE_FLAG) == 0));
  return std::make_shared<AwaitedLock>(AwaitedLock{name, address, HolderOfFutex(task.pid, call)});
}

std::shared_ptr<AwaitedLock> AwaitedLocks::OfBlocked(TaskId task) {
  cairn_blocked_call call{};
  if (!RE2::PartialMatch(ReadFile(TaskFile(task, "syscall")).value_or(""),
                         R"(^(\d+) (\w+) (\w+) (\w+) )", &call.number, RE2::Hex(&call.arguments[0]),
                         RE2::Hex(&call.arguments[1]), RE2::Hex(&call.arguments[2]))) {
    return nullptr;
  }
  std::string path;
  if (std::error_code ignored; WaitsForFile(call)) {
    const std::string name = fmt::format("fd/{}", static_cast<int>(call.arguments[0]));
    path = std::filesystem::read_symlink(TaskFile(task, name), ignored);
  } else if (const auto memory = context_.ingest.binaries().processes().OpenMemory(task.tid)) {
    memory->Read(ProcessAddress(call.arguments[0]),
                 {reinterpret_cast<uint8_t*>(call.words), sizeof call.words});
  }
  return Of(task, Now(), call, path);
}

std::optional<TaskId> AwaitedLocks::OnlyThreadOf(uint32_t pid) const {
  const TaskId main{pid, pid};
  const FollowedTasks& followed = context_.followed;
  return followed.Has(pid) && followed.IsLastOfProcess(main) ? std::optional(main) : std::nullopt;
}

// Reading that list holds up every file lock of the machine for a moment, so it is done seldom. It
// names only processes.
void AwaitedLocks::Update() {
  constexpr Nanoseconds kPatience = 200 * kMillisecond;
  std::erase_if(file_waits_, [](const FileWait& wait) { return wait.lock.expired(); });
  if (file_waits_.empty() || Now() < std::max(next_look_, file_waits_.front().since + kPatience))
    return;
  const auto holders = ReadFileLockHolders(context_.followed);
  next_look_ = Now() + kPatience;
  for (const FileWait& wait : std::exchange(file_waits_, {})) {
    const auto holder = holders.find(wait.pid);
    if (holder == holders.end() || !OnlyThreadOf(wait.pid)) continue;
    if (const std::optional<TaskId> task = OnlyThreadOf(holder->second))
      wait.lock.lock()->holder = context_.ingest.ThreadOf(*task);
  }
}

}  // namespace cairn
