// The ptrace loop: which threads are stepped when, and what their stops mean.
#include "audit/verify/verify.h"

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "audit/verify/atomic_sequences.h"
#include "audit/verify/judge.h"
#include "audit/verify/start_points.h"
#include "base/error.h"
#include "base/task_status.h"

namespace cairn::verify {
namespace {

constexpr int kSystemCallStop = SIGTRAP | 0x80;
constexpr size_t kLongestInstruction = 15;

struct Thread {
  std::shared_ptr<TracedProcess> process;
  Judge judge;
  bool started = false;  // Its first stop has been seen.
  bool stepped = false;  // It was resumed for one step, and the trap of that is still due.
  bool enters_handler = false;
  // Where it stood at its last step; the range holds process addresses.
  std::optional<Instruction> next;
  ProcessAddress sp;
};

bool Catches(pid_t thread, int signal) {
  return (TaskStatusNumber(thread, "SigCgt", 16).value_or(0) >> (signal - 1) & 1) != 0;
}

class Stepper {
 public:
  Stepper(pid_t child, const Options& options)
      : child_(child),
        options_(options),
        modules_(options.paths),
        unwinders_(options, modules_),
        scorecard_(unwinders_, modules_),
        start_points_(options.start_at, modules_) {}

  Report Run(absl::FunctionRef<void()> release) {
    constexpr intptr_t kOptions = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                                  PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
    if (ptrace(PTRACE_SEIZE, child_, nullptr, kOptions) != 0) {
      Fail(
          "cannot trace the command: {}; kernel.yama.ptrace_scope must be 0 or 1, and a container "
          "must allow ptrace",
          ErrnoText(errno));
    }
    // Ctrl-C is for the command. The report follows when it has ended.
    std::signal(SIGINT, SIG_IGN);
    release();
    AddThread(child_, nullptr).started = true;
    if (!start_points_.armed()) BeginBurst();
    while (!threads_.empty()) AwaitStop();
    if (start_points_.armed()) start_points_.FailUnreached();
    report_.steps = scorecard_.steps();
    report_.unwinders = scorecard_.Scores();
    return std::move(report_);
  }

 private:
  Thread& AddThread(pid_t id, std::shared_ptr<TracedProcess> process) {
    threads_.erase(id);
    if (!process) process = std::make_shared<TracedProcess>(id, modules_);
    return threads_.emplace(id, Thread{process, {unwinders_, modules_, scorecard_, report_}})
        .first->second;
  }

  void InterruptAll() {
    for (const auto& [id, thread] : threads_) ptrace(PTRACE_INTERRUPT, id, nullptr, nullptr);
  }

  void BeginBurst() {
    const uint64_t left = options_.steps - scorecard_.steps();
    steps_left_ = options_.burst > 0 ? std::min(options_.burst, left) : left;
    next_burst_.reset();
    // Steps that go uncounted are made up for, except the last few.
    constexpr uint64_t kTooFewToJudge = 100;
    last_burst_ = steps_left_ == left && left < kTooFewToJudge;
  }

  void EndBurst() {
    steps_left_ = 0;
    for (auto& [id, thread] : threads_) {
      thread.judge.Settle(*thread.process);
      thread.judge.truth() = CallStack();
      thread.next.reset();
      thread.enters_handler = false;
    }
    if (!last_burst_ && scorecard_.steps() < options_.steps && !report_.exit_status) {
      next_burst_ = Now(CLOCK_MONOTONIC) + (options_.burst > 0 ? options_.pause : 0);
    }
  }

  void AwaitStop() {
    int status = 0;
    const pid_t id = waitpid(-1, &status, __WALL | (next_burst_ ? WNOHANG : 0));
    if (id < 0 && errno != EINTR) threads_.clear();
    if (id > 0) OnStatus(id, status);
    if (next_burst_ && Now(CLOCK_MONOTONIC) >= *next_burst_) {
      BeginBurst();
      InterruptAll();
    } else if (id == 0) {
      constexpr useconds_t kPollMicroseconds = 200;
      usleep(kPollMicroseconds);
    }
  }

  void OnStatus(pid_t id, int status) {
    const auto found = threads_.find(id);
    if (found == threads_.end()) {
      early_[id] = status;  // It is new, and its parent has yet to report it.
    } else if (WIFSTOPPED(status)) {
      found->second.process->ForgetMemory();
      OnStop(id, found->second, WSTOPSIG(status), status >> 16);
    } else {
      found->second.judge.Settle(*found->second.process);
      threads_.erase(found);
      if (id != child_) return;
      constexpr int kKilledBySignal = 128;
      report_.exit_status =
          WIFEXITED(status) ? WEXITSTATUS(status) : kKilledBySignal + WTERMSIG(status);
      // What outlives the command is let go at its next stop.
      EndBurst();
      next_burst_.reset();
      if (!threads_.empty()) start_points_.Remove();
      InterruptAll();
    }
  }

  void OnStop(pid_t id, Thread& thread, int signal, int event) {
    if (event == PTRACE_EVENT_EXEC) {
      OnExec(id, thread);
      return;
    }
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP && !report_.exit_status) {
      ptrace(PTRACE_LISTEN, id, nullptr, nullptr);
      return;
    }
    const bool is_new = !std::exchange(thread.started, true);
    if (event == PTRACE_EVENT_STOP) {
      if (is_new && steps_left_ > 0) OnStep(id, thread);
    } else if (event != 0) {
      OnClone(id, thread);
    } else if (signal == kSystemCallStop) {
      thread.process->RereadMappings();
      if (!report_.exit_status) start_points_.Plant(thread.process);
    } else if (signal != SIGTRAP || !OnTrap(id, thread)) {
      thread.enters_handler = steps_left_ > 0 && Catches(id, signal);
      Resume(id, thread, signal);
      return;
    }
    Resume(id, thread, 0);
  }

  void OnExec(pid_t id, Thread& old) {
    // Another thread may have made the call, and taken this ID.
    uint64_t former = id;
    ptrace(PTRACE_GETEVENTMSG, id, nullptr, &former);
    old.judge.Settle(*old.process);
    threads_.erase(static_cast<pid_t>(former));
    Thread& thread = AddThread(id, nullptr);
    thread.started = true;
    thread.judge.truth() = CallStack(/*whole=*/steps_left_ > 0);
    start_points_.Plant(thread.process);
    Resume(id, thread, 0);
  }

  void OnClone(pid_t id, Thread& parent) {
    uint64_t message = 0;
    if (ptrace(PTRACE_GETEVENTMSG, id, nullptr, &message) != 0) return;
    const auto child_id = static_cast<pid_t>(message);
    int status = 0;
    if (auto early = early_.extract(child_id)) {
      status = early.mapped();
    } else if (waitpid(child_id, &status, __WALL) < 0) {
      return;
    }
    const bool is_thread = access(fmt::format("/proc/{}/task/{}", id, child_id).c_str(), F_OK) == 0;
    Thread& child = AddThread(child_id, is_thread ? parent.process : nullptr);
    if (!is_thread) start_points_.Inherit(parent.process, child.process);
    if (const std::optional<Registers> registers = host::ReadRegisters(child_id); parent.next) {
      const bool same_stack = registers && registers->Get(HostArchitecture().sp) == parent.sp.value;
      child.judge.truth() = same_stack ? parent.judge.truth() : CallStack(/*whole=*/true);
    }
    OnStatus(child_id, status);
  }

  bool MetOthersBreakpoint(const Thread& thread, const siginfo_t& trap) const {
    const ProcessAddress pc(reinterpret_cast<uintptr_t>(trap.si_addr));
    return atomic_sequences_.HadBreakpointAt(pc) &&
           (!thread.next || thread.next->range.start.value == pc.value);
  }

  // Returns false if the trap is the program's own.
  bool OnTrap(pid_t id, Thread& thread) {
    siginfo_t info{};
    ptrace(PTRACE_GETSIGINFO, id, nullptr, &info);
    if (info.si_code <= 0 && info.si_pid != 0) return false;
    if (info.si_code == TRAP_BRKPT && MetOthersBreakpoint(thread, info)) return true;
    const bool ran_trap = thread.next && thread.next->flow == Flow::kTrap && !thread.enters_handler;
    if (std::exchange(thread.stepped, false) && info.si_code != SI_KERNEL && !ran_trap) {
      if (steps_left_ > 0) OnStep(id, thread);
      return true;
    }
    std::optional<Registers> registers = host::ReadRegisters(id);
    if (!registers) return true;
    const ProcessAddress pc(*registers->Get(HostArchitecture().pc) - host::kBreakpointAdvance);
    if (!start_points_.IsAt(thread.process, pc)) return false;
    host::SetPc(id, pc);
    if (!start_points_.armed() || report_.exit_status) return true;
    start_points_.Disarm();
    BeginBurst();
    for (const auto& [other, unused] : threads_) {
      if (other != id) ptrace(PTRACE_INTERRUPT, other, nullptr, nullptr);
    }
    thread.judge.truth().Enter(*registers, *thread.process);
    OnStep(id, thread);
    return true;
  }

  void OnStep(pid_t id, Thread& thread) {
    const std::optional<Registers> registers = host::ReadRegisters(id);
    if (!registers) return;
    const Architecture& host = HostArchitecture();
    const ProcessAddress pc(*registers->Get(host.pc));
    TracedProcess& process = *thread.process;
    if (!thread.next || thread.next->is_system_call) process.RereadMappings();
    CallStack& truth = thread.judge.truth();
    if (std::exchange(thread.enters_handler, false)) {
      truth.EnterHandler(*registers, process);
    } else if (thread.next) {
      thread.judge.Note(truth.Step(*thread.next, thread.sp, *registers, process), pc, process);
    }
    thread.judge.Look(id, *registers, process);
    const ModuleAddress address(pc.value);
    thread.next = host.Decode(AsBytes(process.Read(pc, kLongestInstruction)), address)
                      .value_or(Instruction{.range = {address, address}, .flow = Flow::kJump});
    thread.sp = ProcessAddress(*registers->Get(host.sp));
    if (--steps_left_ == 0) EndBurst();
  }

  void Resume(pid_t id, Thread& thread, intptr_t signal) {
    thread.stepped |= steps_left_ > 0;
    if (report_.exit_status) {
      ptrace(PTRACE_DETACH, id, nullptr, signal);
      threads_.erase(id);
    } else if (steps_left_ > 0) {
      const bool ran = signal == 0 && thread.next &&
                       atomic_sequences_.RunThrough(id, *thread.process,
                                                    ProcessAddress(thread.next->range.start.value));
      if (ran) {
        thread.next->flow = Flow::kJump;
      } else {
        ptrace(PTRACE_SINGLESTEP, id, nullptr, signal);
      }
    } else {
      ptrace(start_points_.armed() ? PTRACE_SYSCALL : PTRACE_CONT, id, nullptr, signal);
    }
  }

  pid_t child_;
  const Options& options_;
  TracedModules modules_;
  Unwinders unwinders_;
  Scorecard scorecard_;
  StartPoints start_points_;
  AtomicSequences atomic_sequences_;
  Report report_;
  std::map<pid_t, Thread> threads_;
  std::map<pid_t, int> early_;
  uint64_t steps_left_ = 0;  // In this burst.
  bool last_burst_ = false;
  std::optional<Nanoseconds> next_burst_;
};

}  // namespace

Report Verify(pid_t child, absl::FunctionRef<void()> release, const Options& options) {
  return Stepper(child, options).Run(release);
}

}  // namespace cairn::verify
