// Usage: control KIND. Leaves functions in one unusual way: once to warm up, then under `observed`.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>

#include "common.h"

namespace {

sigjmp_buf escape;
char other_stack[1 << 16];
char text[64] = "a string that the compiler cannot see through";
char copy[64];

STEP void Work() {
  for (int turn = 0; turn < 10; ++turn) result = result + turn;
}

STEP void Copy() { std::strcpy(copy, text); }

STEP void Descend(int levels, void (*bottom)()) {
  levels > 0 ? Descend(levels - 1, bottom) : bottom();
}

STEP void Signal(void (*handler)(int), int flags) {
  const stack_t stack = {.ss_sp = other_stack, .ss_size = sizeof other_stack};
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  sigaltstack(&stack, nullptr);
  sigaction(SIGUSR1, &action, nullptr);
  if (sigsetjmp(escape, 1) == 0) Descend(2, [] { raise(SIGUSR1); });
}

STEP void Jump() {
  if (sigsetjmp(escape, 0) == 0) Descend(3, [] { siglongjmp(escape, 1); });
}

STEP void Throw() {
  try {
    Descend(1, [] {
      const std::string cleaned_up(text);
      throw 1;
    });
  } catch (int) {
    Work();
  }
}

STEP void Thread() {
  pthread_t thread;
  pthread_create(
      &thread, nullptr, [](void*) { return Work(), static_cast<void*>(nullptr); }, nullptr);
  pthread_join(thread, nullptr);
}

STEP void Fork(const char* self) {
  if (fork() == 0) {
    Work();
    execl(self, self, "nothing", nullptr);
  }
  wait(nullptr);
}

STEP void Act(std::string_view kind, const char* self) {
  if (kind == "strings") Descend(2, Copy);
  if (kind == "signal") Signal([](int) { Work(); }, 0);
  if (kind == "signal_stack") Signal([](int) { Work(); }, SA_ONSTACK);
  if (kind == "jump_from_handler") Signal([](int) { siglongjmp(escape, 1); }, SA_ONSTACK);
  if (kind == "longjmp") Jump();
  if (kind == "throw") Throw();
  if (kind == "thread") Thread();
  if (kind == "exec") Fork(self);
  if (kind == "spin") FOR_CPU_MS(300) for (int i = 0; i < 5000; ++i) Descend(3, Work);
  Work();
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" STEP void observed(char** arguments) { Act(arguments[1], arguments[0]); }

int main(int /*count*/, char** arguments) {
  if (std::string_view(arguments[1]) == "nothing") _exit(0);
  Act(arguments[1], arguments[0]);
  observed(arguments);
  _exit(write(STDOUT_FILENO, "done\n", 5) == 5 ? 7 : 1);
}
