#include "shim/fault_guard.h"

#include <iterator>

#include "shim/next_function.h"
#include "shim/process.h"

namespace cairn::heap {

// Each is the distance from itself to an instruction.
struct GuardedLoad {
  int32_t load;
  int32_t exit;
};

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-identifier-naming): the linker's names.
extern "C" const GuardedLoad __start_cairn_guarded_loads[] __attribute__((visibility("hidden")));
extern "C" const GuardedLoad __stop_cairn_guarded_loads[] __attribute__((visibility("hidden")));
// NOLINTEND(*-reserved-identifier,cert-dcl*,readability-identifier-naming)

namespace {

using Action = struct sigaction;

constexpr uint64_t kFaultSignals = uint64_t{1} << (SIGSEGV - 1) | uint64_t{1} << (SIGBUS - 1);

// What the program has asked to be done on one signal. Another thread may be handling that signal,
// so a new action never overwrites the last few.
class OwnAction {
 public:
  Action Get() const { return kept_[current_]; }
  void Set(const Action& action) {
    const uint32_t place = ++changes_ % std::size(kept_);
    kept_[place] = action;
    current_ = place;
  }

 private:
  Action kept_[8];
  std::atomic<uint32_t> changes_;
  std::atomic<uint32_t> current_;
};

OwnAction g_own_actions[2];
std::atomic<bool> g_has_tried_guard;
std::atomic<bool> g_is_guarded;

OwnAction& OwnActionOn(int number) { return g_own_actions[number == SIGBUS ? 1 : 0]; }
bool IsGuarded(int number) { return (number == SIGSEGV || number == SIGBUS) && g_is_guarded; }
bool HasHandler(const Action& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}
uint64_t TargetOf(const int32_t& distance) {
  return reinterpret_cast<uint64_t>(&distance) + distance;
}

int SetTrueAction(int number, const Action* action, Action* old) {
  return Next<::sigaction>("sigaction")(number, action, old);
}

// The signal comes again as the handler returns, so a core shows the fault as it was.
__attribute__((noinline)) void DieOf(int number, const siginfo_t* info) {
  const Action plain{};
  // A fault that is blocked kills too.
  if (!IsPermitted(SYS_rt_sigaction, number) || SetTrueAction(number, &plain, nullptr) != 0)
    *At<volatile char>(1) = 0;
  SystemCall(SYS_rt_tgsigqueueinfo, SystemCall(SYS_getpid), SystemCall(SYS_gettid), number, info);
}

__attribute__((noinline)) auto TakeOwnHandler(int number) {
  const Action own = OwnActionOn(number).Get();
  if (HasHandler(own) && (own.sa_flags & SA_RESETHAND) != 0) OwnActionOn(number).Set({});
  return own.sa_sigaction;
}

// It ends in a jump, so that the program's handler finds the stack as the kernel left it.
void OnFault(int number, siginfo_t* info, void* context) {
  auto& pc = PcOf(*static_cast<ucontext_t*>(context));
  const bool was_sent = info->si_code <= 0;
  for (const auto* entry = __start_cairn_guarded_loads; entry != __stop_cairn_guarded_loads;
       ++entry) {
    if (was_sent || TargetOf(entry->load) != static_cast<uint64_t>(pc)) continue;
    pc = static_cast<int64_t>(TargetOf(entry->exit));
    return;
  }
  const auto handler = TakeOwnHandler(number);
  const bool is_ignored = reinterpret_cast<void*>(handler) == reinterpret_cast<void*>(SIG_IGN);
  if (is_ignored && was_sent) return;
  if (handler == nullptr || is_ignored) return DieOf(number, info);
  handler(number, info, context);
}

// Has the kernel deliver the signal to OnFault, just as it would have for the program's action.
int StandIn(int number, const Action& own) {
  Action guard = HasHandler(own) ? own : Action{.sa_flags = SA_ONSTACK | SA_RESTART};
  guard.sa_sigaction = OnFault;
  guard.sa_flags = static_cast<int>((guard.sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
  OwnActionOn(number).Set(own);
  return SetTrueAction(number, &guard, nullptr);
}

int SetAction(int number, const Action* action, Action* old) {
  if (!IsGuarded(number)) return SetTrueAction(number, action, old);
  Action before{};
  if (SetTrueAction(number, nullptr, &before) != 0) return -1;
  if (before.sa_sigaction == OnFault) before = OwnActionOn(number).Get();
  StartImage();
  // A child of vfork has actions of its own, but its parent's memory.
  const int result = action == nullptr ? 0
                     : IsOwnProcess()  ? StandIn(number, *action)
                                       : SetTrueAction(number, action, nullptr);
  if (old != nullptr) *old = before;
  return result;
}

}  // namespace

constinit thread_local bool t_catches_faults = false;

void FindSignalFunctions() {
  Next<::sigaction>("sigaction");
  Next<::signal>("signal");
  Next<::sigprocmask>("sigprocmask");
  Next<::pthread_sigmask>("pthread_sigmask");
}

void InstallFaultGuard() {
  if (g_has_tried_guard.exchange(true)) return;
  for (const int number : {SIGSEGV, SIGBUS}) {
    Action own{};
    if (!IsPermitted(SYS_rt_sigaction, number) || SetTrueAction(number, nullptr, &own) != 0 ||
        StandIn(number, own) != 0) {
      return;
    }
  }
  g_is_guarded = true;
}

void FaultGuard::Unblock() {
  uint64_t blocked = 0;
  is_ready_ = g_is_guarded && SystemCall(SYS_rt_sigprocmask, SIG_UNBLOCK, &kFaultSignals, &blocked,
                                         sizeof blocked) == 0;
  unblocked_ = blocked & kFaultSignals;
  t_catches_faults = is_ready_ && unblocked_ == 0;
}

void FaultGuard::BlockAgain() const {
  const uint64_t signals = unblocked_;
  SystemCall(SYS_rt_sigprocmask, SIG_BLOCK, &signals, 0, sizeof signals);
}

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
CAIRN_EXPORT int sigaction(int number, const Action* action, Action* old) noexcept {
  return SetAction(number, action, old);
}

CAIRN_EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  if (!IsGuarded(number)) return Next<::signal>("signal")(number, handler);
  Action action{.sa_flags = SA_RESTART};
  action.sa_handler = handler;
  Action old{};
  return SetAction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

CAIRN_EXPORT int sigprocmask(int how, const sigset_t* signals, sigset_t* old) noexcept {
  t_catches_faults = false;
  return Next<::sigprocmask>("sigprocmask")(how, signals, old);
}

CAIRN_EXPORT int pthread_sigmask(int how, const sigset_t* signals, sigset_t* old) noexcept {
  t_catches_faults = false;
  return Next<::pthread_sigmask>("pthread_sigmask")(how, signals, old);
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

}  // namespace cairn::heap
