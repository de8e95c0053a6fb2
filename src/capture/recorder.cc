#include "capture/recorder.h"

#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "capture/heap/shim_session.h"
#include "capture/output_file.h"
#include "capture/resident_memory.h"
#include "capture/running_tasks.h"
#include "capture/session.h"

namespace cairn {
namespace {

constexpr Nanoseconds kFlushInterval = 500 * kMillisecond;

// The thread that drains the rings must keep up with what is recorded. The threads that it starts
// must not take the CPU from the program, and so do not inherit its priority.
void RaiseOwnPriority() {
  // This outweighs nine plain threads. More would starve the workers and the program: a cgroup's
  // share of time is split among the CPUs by the weight of its threads on each.
  constexpr int kNice = -10;
  const sched_param none{};
  // A priority that the user has chosen stays.
  if (sched_getscheduler(0) == SCHED_OTHER && getpriority(PRIO_PROCESS, 0) == 0 &&
      sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &none) == 0) {
    setpriority(PRIO_PROCESS, 0, kNice);
  }
}

// The recorder holds descriptors and rings for each CPU.
void RaiseOwnLimits() {
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

void SleepUntil(Nanoseconds time, std::span<pollfd> unless_ready) {
  const Nanoseconds sleep = time - std::min(time, Now());
  const timespec timeout{static_cast<time_t>(sleep / kSecond),
                         static_cast<int64_t>(sleep % kSecond)};
  ppoll(unless_ready.data(), unless_ready.size(), &timeout, nullptr);
}

Command::Exit AwaitCommand(Command& command, SignalWatch& signals) {
  for (pollfd watched{signals.descriptor(), POLLIN};; poll(&watched, 1, -1)) {
    signals.PassOnTo(command);
    if (const auto exit = command.Poll()) return *exit;
  }
}

// Says when a session starts and ends, and keeps its records moving in between.
class Recorder {
 public:
  // The command, the shim and the output may be null.
  Recorder(const RecordOptions& options, Command* command, ShimSession* shim, SignalWatch& signals,
           OutputFile* output)
      : options_(options),
        command_(command),
        signals_(signals),
        session_(options, ChooseTarget(), command != nullptr ? command->pid() : 0, shim, output) {}

  void Start() {
    session_.FollowTasks();
    if (options_.delay == 0) session_.StartEvents(command_ == nullptr || options_.all_processes);
    if (command_ != nullptr) command_->Release(session_.holds_command());
    session_.Tell([](Keeper& keeper) { keeper.Start(); });
  }

  // Returns false if it is the keeper that wants to end.
  bool Run() {
    std::vector<pollfd> watched;
    size_t urgent = 0;
    const auto watch = [&] {
      watched = {{signals_.descriptor(), POLLIN}};
      for (const int descriptor : session_.Descriptors()) watched.push_back({descriptor, POLLIN});
      urgent = watched.size();
      for (const int descriptor : session_.PatientDescriptors())
        watched.push_back({descriptor, POLLIN});
    };
    watch();
    const Nanoseconds delayed_start = Now() + options_.delay;
    Nanoseconds next_pump = kEndOfTime;
    for (Nanoseconds flushed = Now(), pumped = flushed;;) {
      const Nanoseconds due = session_.start() ? Deadline() : delayed_start;
      SleepUntil(std::min({due, next_pump, pumped + options_.footprint.longest_sleep}),
                 std::span(watched).first(next_pump == kEndOfTime ? watched.size() : urgent));
      const bool is_ended = watched[0].revents != 0 && IsEndedBySignal();
      if (signals_.TakeReserved()) AskToSave();
      if (is_ended) return true;
      if (watched[0].revents != 0 && command_ != nullptr && command_->HasJustStopped())
        session_.NoteCommandStopped();
      if (session_.KeeperWantsToEnd()) return false;
      for (pollfd& entry : watched) {
        if ((entry.revents & POLLHUP) != 0) entry.fd = -1;
      }
      if (session_.AddNewCpus()) watch();
      const Nanoseconds now = Now();
      if ((session_.start() && now >= due) || AttachedHaveExited()) return true;
      next_pump = session_.Pump(now);
      pumped = Now();
      if (now >= due) session_.StartEvents(true);
      if (now - flushed >= kFlushInterval && session_.start() <= now) {
        flushed = now;
        session_.Flush();
      }
    }
  }

  RecordTotals Finish() {
    if (!session_.start()) options_.warn("nothing was recorded, since --delay had not run out");
    // It is compared with the samples, so both must cover the same work.
    const bool comparable = command_ != nullptr && !options_.all_processes && options_.delay == 0;
    const auto exit = command_ != nullptr ? command_->Poll() : std::nullopt;
    if (exit && exit->signal != 0)
      session_.Tell([signal = exit->signal](Keeper& keeper) { keeper.NoteKilled(signal); });
    return session_.Finish(exit && comparable ? std::optional(exit->cpu) : std::nullopt);
  }

 private:
  void AskToSave() {
    const std::optional<Nanoseconds> start = session_.start();
    if (!start) return options_.warn("there is nothing to save, since --delay has not run out");
    session_.Tell([time = Now() - *start](Keeper& keeper) { keeper.Save(time); });
  }

  bool IsEndedBySignal() {
    if (command_ == nullptr) return signals_.AsksToStop();
    signals_.PassOnTo(*command_);
    return command_->Poll().has_value();
  }

  Target ChooseTarget() {
    if (options_.all_processes) return AllProcesses();
    if (command_ != nullptr) {
      const auto pid = static_cast<uint32_t>(command_->pid());
      return {.tasks = {{pid, pid}}, .from_exec = true};
    }
    std::vector<uint32_t> pids;
    for (const uint32_t id : options_.pids) {
      pids.push_back(ProcessOfId(id));
      attached_.emplace_back(static_cast<int>(syscall(SYS_pidfd_open, pids.back(), 0)));
    }
    return ProcessesWithDescendants(pids);
  }

  Nanoseconds Deadline() const {
    return options_.duration ? session_.start().value_or(0) + *options_.duration : kEndOfTime;
  }

  bool AttachedHaveExited() const {
    return !attached_.empty() && std::ranges::all_of(attached_, [](const FileDescriptor& process) {
      pollfd exit{process.get(), POLLIN};
      return poll(&exit, 1, 0) > 0;
    });
  }

  const RecordOptions& options_;
  Command* command_;
  SignalWatch& signals_;
  std::vector<FileDescriptor> attached_;
  Session session_;
};

}  // namespace

void PrepareToRecord() {
  RaiseOwnPriority();
  RaiseOwnLimits();
  ShareOneHeap();
}

bool RecordForKeeper(const RecordOptions& options, SignalWatch& signals) {
  Recorder recorder(options, nullptr, nullptr, signals, nullptr);
  recorder.Start();
  const bool is_asked_to_stop = recorder.Run();
  recorder.Finish();
  return is_asked_to_stop;
}

Command::Exit Record(const RecordOptions& options,
                     const std::function<void(const RecordTotals&)>& on_written) {
  OutputFile output(options.output);
  std::unique_ptr<ShimSession> shim;
  std::unique_ptr<Command> command;
  if (!options.command.empty()) {
    // What the command prints must not end up inside the recording.
    if (output.IsStandardOutput()) dup2(STDERR_FILENO, STDOUT_FILENO);
    if (options.heap) {
      shim = std::make_unique<ShimSession>(options.ingest.max_depth, options.ingest.command_lines,
                                           options.heap_sample_bytes);
    }
    command = std::make_unique<Command>(options.command, shim ? shim->Preload() : "");
  }
  SignalWatch signals(options.takes_save_signal ? SIGUSR2 : 0);
  PrepareToRecord();
  auto recorder = std::make_unique<Recorder>(options, command.get(), shim.get(), signals, &output);
  recorder->Start();
  try {
    recorder->Run();
    on_written(recorder->Finish());
  } catch (const std::exception&) {
    recorder.reset();
    if (!command) throw;
    if (!command->Poll()) options.warn("the recording stopped early; the command runs on");
    AwaitCommand(*command, signals);
    throw;
  }
  recorder.reset();
  return command ? AwaitCommand(*command, signals) : Command::Exit();
}

}  // namespace cairn
