#include "shim/fault_guard.h"

#include <algorithm>
#include <array>
#include <csignal>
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
std::atomic<bool> g_has_guard;

OwnAction& OwnActionOn(int number) { return g_own_actions[number == SIGBUS ? 1 : 0]; }
bool IsGuarded(int number) { return (number == SIGSEGV || number == SIGBUS) && g_has_guard; }
uint64_t TargetOf(const int32_t& distance) {
  return reinterpret_cast<uint64_t>(&distance) + distance;
}

int SetTrueAction(int number, const Action* action, Action* old) {
  return Next<::sigaction>("sigaction")(number, action, old);
}

// The signal comes again as the handler returns, so a core shows the fault as it was.
__attribute__((noinline)) void DieOf(int number, const siginfo_t* info) {
  const Action plain{};
  // Should seccomp forbid that, a fault kills too, since this handler has its signal blocked.
  if (!IsPermitted(SYS_rt_sigaction, number) || SetTrueAction(number, &plain, nullptr) != 0)
    *At<volatile char>(1) = 0;
  SystemCall(SYS_rt_tgsigqueueinfo, SystemCall(SYS_getpid), SystemCall(SYS_gettid), number, info);
}

__attribute__((noinline)) auto OwnHandlerOn(int number) {
  return OwnActionOn(number).Get().sa_sigaction;
}

// It has no variables in memory, so that its last call can be a jump, and leave no frame.
void OnFault(int number, siginfo_t* info, void* context) {
  auto& pc = PcOf(*static_cast<ucontext_t*>(context));
  const bool was_sent = info->si_code <= 0;
  for (const auto* entry = __start_cairn_guarded_loads; entry != __stop_cairn_guarded_loads;
       ++entry) {
    if (was_sent || TargetOf(entry->load) != static_cast<uint64_t>(pc)) continue;
    pc = static_cast<int64_t>(TargetOf(entry->exit));
    return;
  }
  const auto handler = OwnHandlerOn(number);
  if (handler == nullptr) return DieOf(number, info);
  ++g_guard_changes;  // The signal is blocked while that runs.
  handler(number, info, context);
}

// Puts OnFault in the place of the action that the kernel has, with the same mask and flags. It
// leaves alone the two kinds of action that a handler cannot imitate.
void StandIn(int number) {
  Action own{};
  if (SetTrueAction(number, nullptr, &own) != 0 || own.sa_handler == SIG_IGN ||
      (own.sa_flags & SA_RESETHAND) != 0) {
    return;
  }
  // A program may have got this handler by a way that is not wrapped, and put it back.
  if (own.sa_sigaction != OnFault) OwnActionOn(number).Set(own);
  own = OwnActionOn(number).Get();
  Action guard = own.sa_handler != SIG_DFL ? own : Action{.sa_flags = SA_ONSTACK};
  guard.sa_sigaction = OnFault;
  guard.sa_flags |= SA_SIGINFO;
  SetTrueAction(number, &guard, nullptr);
}

// Lets a function of the C library change the program's own action, and stands in for the new one.
template <auto& kFunction, typename... Arguments>
auto ChangeAction(const char* name, int number, Arguments... arguments) {
  if (!IsGuarded(number)) return Next<kFunction>(name)(number, arguments...);
  ++g_guard_changes;
  if (Action now{}; SetTrueAction(number, nullptr, &now) == 0 && now.sa_sigaction == OnFault) {
    const Action own = OwnActionOn(number).Get();
    SetTrueAction(number, &own, nullptr);
  }
  const auto result = Next<kFunction>(name)(number, arguments...);
  StartImage();  // A forked child may not know its own ID yet.
  // A child of vfork has actions of its own, but its parent's memory.
  if (IsOwnProcess()) StandIn(number);
  ++g_guard_changes;
  return result;
}

template <auto& kFunction>
int ChangeMask(const char* name, int how, const sigset_t* signals, sigset_t* old) {
  if (signals != nullptr && g_has_guard.load(std::memory_order_relaxed)) ++g_guard_changes;
  return Next<kFunction>(name)(how, signals, old);
}

}  // namespace

bool AreFaultsBlocked() {
  uint64_t blocked = 0;
  return SystemCall(SYS_rt_sigprocmask, SIG_BLOCK, 0, &blocked, sizeof blocked) != 0 ||
         (blocked & (1U << (SIGSEGV - 1) | 1U << (SIGBUS - 1))) != 0;
}

bool IsGuardInForce() {
  return g_has_guard && !AreFaultsBlocked() &&
         std::ranges::all_of(std::array{SIGSEGV, SIGBUS}, [](int number) {
           // The kernel's own form of an action starts with its handler.
           uint64_t action[4] = {};
           SystemCall(SYS_rt_sigaction, number, 0, &action, sizeof action[0]);
           return action[0] == reinterpret_cast<uint64_t>(OnFault);
         });
}

void InstallFaultGuard() {
  if (g_has_guard.load(std::memory_order_relaxed) || !IsPermitted(SYS_rt_sigaction, SIGSEGV) ||
      g_has_guard.exchange(true)) {
    return;
  }
  StandIn(SIGSEGV);
  StandIn(SIGBUS);
  ++g_guard_changes;
}

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,*-reserved-identifier,cert-dcl*)
CAIRN_EXPORT int sigaction(int number, const Action* action, Action* old) noexcept {
  if (action != nullptr && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
      (sigismember(&action->sa_mask, SIGSEGV) == 1 || sigismember(&action->sa_mask, SIGBUS) == 1)) {
    g_has_masking_handler = true;
  }
  if (action != nullptr) return ChangeAction<::sigaction>("sigaction", number, action, old);
  const int result = SetTrueAction(number, nullptr, old);
  if (result == 0 && old != nullptr && old->sa_sigaction == OnFault)
    *old = OwnActionOn(number).Get();
  return result;
}

CAIRN_EXPORT int sigprocmask(int how, const sigset_t* signals, sigset_t* old) noexcept {
  return ChangeMask<::sigprocmask>("sigprocmask", how, signals, old);
}

CAIRN_EXPORT int pthread_sigmask(int how, const sigset_t* signals, sigset_t* old) noexcept {
  return ChangeMask<::pthread_sigmask>("pthread_sigmask", how, signals, old);
}

CAIRN_EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  return ChangeAction<::signal>("signal", number, handler);
}

// In strict ISO C, `signal` means this one.
CAIRN_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return ChangeAction<::__sysv_signal>("__sysv_signal", number, handler);
}

CAIRN_EXPORT sighandler_t sysv_signal(int number, sighandler_t handler) noexcept {
  return __sysv_signal(number, handler);
}

CAIRN_EXPORT sighandler_t bsd_signal(int number, sighandler_t handler) noexcept {
  return ChangeAction<::signal>("signal", number, handler);
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,*-reserved-identifier,cert-dcl*)

// These are out of date, and the C library's headers warn of each use.
#define CAIRN_OLD_MASK_FUNCTIONS(EACH) EACH(sighold) EACH(sigblock) EACH(sigsetmask)
#define CAIRN_OLD_ACTION_FUNCTIONS(EACH) EACH(sigignore) EACH(sigset)
#define CAIRN_WRAP_MASK(name)                    \
  CAIRN_EXPORT int Cairn_##name(int) asm(#name); \
  int Cairn_##name(int signals) {                \
    ++g_guard_changes;                           \
    return Next<Cairn_##name>(#name)(signals);   \
  }
#define CAIRN_WRAP_ACTION(name)                                \
  CAIRN_EXPORT long Cairn_##name(int, long) asm(#name);        \
  long Cairn_##name(int number, long handler) {                \
    return ChangeAction<Cairn_##name>(#name, number, handler); \
  }
#define CAIRN_FIND(name) Next<Cairn_##name>(#name);
CAIRN_OLD_MASK_FUNCTIONS(CAIRN_WRAP_MASK)
CAIRN_OLD_ACTION_FUNCTIONS(CAIRN_WRAP_ACTION)

void FindSignalFunctions() {
  CAIRN_OLD_MASK_FUNCTIONS(CAIRN_FIND)
  CAIRN_OLD_ACTION_FUNCTIONS(CAIRN_FIND)
  Next<::sigaction>("sigaction");
  Next<::sigprocmask>("sigprocmask");
  Next<::pthread_sigmask>("pthread_sigmask");
  Next<::signal>("signal");
  Next<::__sysv_signal>("__sysv_signal");
}

}  // namespace cairn::heap
