#include "capture/proc_details.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/error.h"
#include "capture/running_tasks.h"

namespace cairn {
namespace {

// One call gives them all from one address space, and no more than is kept.
std::vector<std::string> ReadProcArguments(uint32_t pid) {
  const FileDescriptor file = OpenRegularFile(fmt::format("/proc/{}/cmdline", pid));
  std::array<char, kMaxCommandLineBytes + 1> bytes;
  const ssize_t count = file ? read(file.get(), bytes.data(), bytes.size()) : 0;
  return SplitCommandLine({bytes.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))});
}

}  // namespace

std::optional<DetailsRecord> ReadProcDetails(uint32_t pid, Nanoseconds seen, bool command_line) {
  static const bool kOwnProc = ProcShowsOwnNamespace();
  if (!kOwnProc) return std::nullopt;
  DetailsRecord details{.pid = pid};
  if (command_line) details.command_line = ReadProcArguments(pid);
  details.cgroup =
      ChooseCgroup(ParseCgroups(ReadFile(fmt::format("/proc/{}/cgroup", pid)).value_or("")));
  // This file is read last, so that it vouches for the others. The fields count from after the
  // name.
  enum : uint8_t { kParent = 2, kFlags = 7, kStartTicks = 20 };
  const std::string stat = ReadFile(fmt::format("/proc/{}/stat", pid)).value_or("");
  const std::vector<std::string> fields = absl::StrSplit(stat.substr(stat.rfind(')') + 1), ' ');
  uint32_t parent = 0;
  uint32_t flags = 0;
  uint64_t ticks = 0;
  if (fields.size() <= kStartTicks || !absl::SimpleAtoi(fields[kParent], &parent) ||
      !absl::SimpleAtoi(fields[kFlags], &flags) || !absl::SimpleAtoi(fields[kStartTicks], &ticks)) {
    return std::nullopt;
  }
  // A process that exits leaves its cgroups, and /proc then shows it in the root.
  constexpr uint32_t kExiting = 4;
  if ((flags & kExiting) != 0) return std::nullopt;
  details.time = Now();
  const Nanoseconds suspended = Now(CLOCK_BOOTTIME) - details.time;
  if (ticks * (kSecond / sysconf(_SC_CLK_TCK)) > seen + suspended) return std::nullopt;
  if (parent != 0) details.parent = parent;
  return details;
}

ProcDetailsSource::ProcDetailsSource(const Target& target, FollowedTasks& followed, Options options,
                                     std::function<void(const DetailsRecord&)> deliver)
    : followed_(followed),
      options_(options),
      deliver_(std::move(deliver)),
      must_list_running_(!target.from_exec),
      timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) {
  if (!timer_) FailWithErrno("cannot create a timer");
  followed.on_fork.emplace_back([this](const ForkRecord& fork) {
    if (fork.child.pid != fork.child.tid) return;
    open_.erase(fork.child.pid);
    // A parent that is not yet described has nothing for its child to inherit.
    if (options_.new_processes || open_.contains(fork.parent.pid)) Ask({fork.child.pid, fork.time});
  });
  followed.on_exec.emplace_back([this](uint32_t pid, Nanoseconds time) {
    open_.erase(pid);
    if (options_.new_processes) Ask({pid, time, true});
  });
  followed.on_exit.emplace_back([this](const ExitRecord& exit) { open_.erase(exit.task.tid); });
  WakeSoon();
}

void ProcDetailsSource::Ask(const Request& request) {
  open_[request.pid] = request.time;
  if (unread_.empty()) WakeSoon();
  unread_.push_back(request);
}

bool ProcDetailsSource::IsCurrent(const Request& request) const {
  const auto found = open_.find(request.pid);
  return found != open_.end() && found->second == request.time;
}

void ProcDetailsSource::WakeSoon() {
  const itimerspec soon{.it_value = {.tv_nsec = kMillisecond}};
  timerfd_settime(timer_.get(), 0, &soon, nullptr);
}

void ProcDetailsSource::Drain(RecordQueue& queue) {
  uint64_t expirations = 0;
  std::ignore = read(timer_.get(), &expirations, sizeof expirations);
  queue.Interleave(*this);
}

void ProcDetailsSource::BeginBatch() {
  // A machine can have thousands of processes, and the records must not wait for them all.
  constexpr size_t kMostInRound = 128;
  if (stopped_) return;
  if (std::exchange(must_list_running_, false)) {
    for (const auto& [tid, pid] : followed_.pid_by_tid) {
      if (tid == pid) Ask({pid, Now()});
    }
  }
  for (size_t count = std::min(unread_.size(), kMostInRound); count > 0; --count) {
    if (const Request request = unread_.front(); IsCurrent(request)) Read(request);
    unread_.pop_front();
  }
  if (!unread_.empty()) WakeSoon();
}

void ProcDetailsSource::Read(const Request& request) {
  constexpr Nanoseconds kLongestExec = kSecond;
  std::optional<DetailsRecord> details =
      ReadProcDetails(request.pid, request.time, options_.command_lines);
  if (!details || stopped_) {
    open_.erase(request.pid);
    return;
  }
  // The kernel reports an exec early in that call, and /proc has no arguments until its end.
  if (request.after_exec && options_.command_lines && details->command_line.empty() &&
      details->time < request.time + kLongestExec) {
    unread_.push_back(request);
    return;
  }
  undelivered_.emplace_back(request, *std::move(details));
}

void ProcDetailsSource::DeliverUpTo(Nanoseconds time) {
  for (; !undelivered_.empty() && undelivered_.front().second.time <= time;
       undelivered_.pop_front()) {
    const auto& [request, details] = undelivered_.front();
    if (!IsCurrent(request)) continue;
    open_.erase(request.pid);
    deliver_(details);
  }
}

}  // namespace cairn
