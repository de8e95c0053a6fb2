// Notices when the program confines itself with seccomp. The C library has no function for that, so
// programs and libseccomp use prctl or syscall.
#include "shim/seccomp.h"

#include <linux/prctl.h>
#include <linux/seccomp.h>

#include "shim/fault_guard.h"
#include "shim/filters.h"
#include "shim/gaps.h"
#include "shim/habits.h"
#include "shim/hooks.h"
#include "shim/next_function.h"
#include "shim/system.h"

namespace cairn::heap {

// The C library declares both with variable arguments, which lie where these do.
CAIRN_EXPORT long CairnSyscall(long, long, long, long, long, long, long) asm("syscall");
CAIRN_EXPORT long CairnPrctl(long, long, long, long, long) asm("prctl");

namespace {

auto NextSyscall() { return Next<CairnSyscall>("syscall"); }
auto NextPrctl() { return Next<CairnPrctl>("prctl"); }

// The kernel answers a bad address with an error, and libseccomp passes one to learn what it has.
bool IsSound(uint64_t address) {
  const auto can_read = [](uint64_t start, uint64_t bytes) {
    for (uint64_t page = start & -kPageSize; page < start + bytes; page += kPageSize) {
      if (!IsReadable(page, /*if_refused=*/true)) return false;
    }
    return start + bytes > start;
  };
  const auto* filter = At<const sock_fprog>(address);
  return can_read(address, sizeof *filter) &&
         can_read(reinterpret_cast<uint64_t>(filter->filter), filter->len * sizeof(sock_filter));
}

// `call` makes the program's request, and returns its result.
template <typename Request>
long Confine(uint32_t operation, uint32_t flags, uint64_t filter, Request call) {
  if (operation == SECCOMP_SET_MODE_STRICT) {
    // Strict mode forbids even reading the clock.
    const long result = call();
    if (result == 0) {
      StopTracingThread();
      NoteGap(Gap::kStrictSeccomp);
    }
    return result;
  }
  if (operation != SECCOMP_SET_MODE_FILTER || !PrepareThread() || !IsSound(filter)) return call();
  long result = 0;
  auto install = [&] {
    result = call();
    // Without a listener, a positive result names a thread that could not take the filter.
    return result == 0 || (result > 0 && (flags & SECCOMP_FILTER_FLAG_NEW_LISTENER) != 0);
  };
  AddFilter(
      *At<const sock_fprog>(filter), (flags & SECCOMP_FILTER_FLAG_TSYNC) != 0,
      [](void* context) { return (*static_cast<decltype(install)*>(context))(); }, &install);
  return result;
}

uint32_t OperationOf(long mode) {
  if (mode == SECCOMP_MODE_STRICT) return SECCOMP_SET_MODE_STRICT;
  return mode == SECCOMP_MODE_FILTER ? SECCOMP_SET_MODE_FILTER : UINT32_MAX;
}

__attribute__((noinline)) long ConfineBySyscall(long number, long a, long b, long c) {
  const auto call = [=] { return NextSyscall()(number, a, b, c, 0, 0, 0); };
  return number == SYS_seccomp ? Confine(a, b, c, call) : Confine(OperationOf(b), 0, c, call);
}

__attribute__((noinline)) long ConfineByPrctl(long mode, long filter) {
  return Confine(OperationOf(mode), 0, filter,
                 [=] { return static_cast<int>(NextPrctl()(PR_SET_SECCOMP, mode, filter, 0, 0)); });
}

}  // namespace

void FindSeccompFunctions() {
  NextSyscall();
  NextPrctl();
}

// Any other call is a jump, which leaves no frame that a clone or a walk could trip over.
long CairnSyscall(long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_seccomp || (number == SYS_prctl && static_cast<int>(a) == PR_SET_SECCOMP))
    return ConfineBySyscall(number, a, b, c);
  if (number == SYS_prctl && static_cast<int>(a) == PR_SET_NAME) g_names_threads = true;
  if (number == SYS_rt_sigprocmask || number == SYS_rt_sigaction) ++g_guard_changes;
  return NextSyscall()(number, a, b, c, d, e, f);
}

long CairnPrctl(long option, long a, long b, long c, long d) {
  if (static_cast<int>(option) == PR_SET_SECCOMP) return ConfineByPrctl(a, b);
  if (static_cast<int>(option) == PR_SET_NAME) g_names_threads = true;
  return NextPrctl()(option, a, b, c, d);
}

}  // namespace cairn::heap
