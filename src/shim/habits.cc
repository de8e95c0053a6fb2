#include "shim/habits.h"

#include <pthread.h>

#include <csignal>

#include "shim/next_function.h"

namespace cairn::heap {

void FindHabitFunctions() {
  Next<pthread_setname_np>("pthread_setname_np");
  Next<sigaltstack>("sigaltstack");
}

// NOLINTBEGIN(readability-identifier-naming)
CAIRN_EXPORT int pthread_setname_np(pthread_t thread, const char* name) noexcept {
  g_names_threads = true;
  return Next<::pthread_setname_np>("pthread_setname_np")(thread, name);
}

CAIRN_EXPORT int sigaltstack(const stack_t* stack, stack_t* old) noexcept {
  g_has_signal_stacks = true;
  return Next<::sigaltstack>("sigaltstack")(stack, old);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace cairn::heap
