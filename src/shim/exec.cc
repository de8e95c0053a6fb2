// Keeps the shim first in LD_PRELOAD for exactly the programs that can load it: also for one that
// is given a fresh environment, but not once the recorder is gone or out of reach, as the loader
// would complain. All of this may run in a child of vfork.
#include "shim/exec.h"

#include <alloca.h>
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "shim/filters.h"
#include "shim/gaps.h"
#include "shim/next_function.h"
#include "shim/process.h"
#include "shim/system.h"

namespace cairn::heap {
namespace {

constexpr char kVariable[] = "LD_PRELOAD=";
constexpr size_t kVariableLength = sizeof kVariable - 1;
// A longer environment is passed on as it is, since its copy would not fit every stack.
constexpr size_t kMaxVariables = 4096;

// The shim's path within the environment that this process started with.
char* g_inherited;

template <auto& kFunction>
auto Original() {
  if (g_next<kFunction> == nullptr) FindExecFunctions();
  return g_next<kFunction>;
}

bool IsPreload(const char* entry) { return std::strncmp(entry, kVariable, kVariableLength) == 0; }

bool CanReach(const char* path) {
  const long result = SystemCall(SYS_faccessat, AT_FDCWD, path, R_OK);
  if (result != kRefused) return result == 0;
  const long file = SystemCall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (file >= 0) SystemCall(SYS_close, file);
  return file >= 0;
}

// Returns whether the next program can be traced. Its path may be null.
bool PrepareNextProgram(const char* path) {
  if (g_session == nullptr || !HasRecorder(*g_session)) return false;
  if (!MayJoinSession()) {
    NoteGap(Gap::kRefusedBySeccomp, path);
    return false;
  }
  if (!CanReach(g_settings.shim_path) || !CanReach(g_settings.session_path)) {
    ++g_session->untraced_programs;
    return false;
  }
  PassFiltersOn(*g_session);
  return true;
}

// For functions that take the environment for themselves. Spaces are separators.
void PrepareShell() {
  const char* preloaded = getenv("LD_PRELOAD");
  if (!PrepareNextProgram(nullptr)) {
    if (g_inherited != nullptr) std::memset(g_inherited, ' ', std::strlen(g_settings.shim_path));
  } else if (preloaded == nullptr || std::strstr(preloaded, g_settings.shim_path) == nullptr) {
    // Another thread may be reading the environment, so the shim cannot put itself back.
    NoteGap(Gap::kClearedPreload);
  }
}

void NoteProgram(const char* path) {
  if (path == nullptr || g_session == nullptr) return;
  StartedPrograms& programs = g_session->programs;
  const uint32_t number = ++programs.count;
  StartedPrograms::Entry& entry = programs.entries[number % StartedPrograms::kKept];
  long used = 0;
  if (*path != '/' && std::strchr(path, '/') != nullptr) {
    used = std::max(SystemCall(SYS_getcwd, entry.path, sizeof entry.path), 0L);
    if (used > 0) entry.path[used - 1] = '/';
  }
  std::memcpy(entry.path + used, path, std::min(std::strlen(path) + 1, sizeof entry.path - used));
  entry.number = number;
}

int WithEnvironment(const char* path, char* const* environment, auto start) {
  NoteProgram(path);
  size_t count = 0;
  const char* old = "";
  for (; environment != nullptr && environment[count] != nullptr; ++count) {
    if (IsPreload(environment[count])) old = environment[count] + kVariableLength;
  }
  const char* found = std::strstr(old, g_settings.shim_path);
  const bool is_traced = PrepareNextProgram(path);
  if (found == (is_traced ? old : nullptr) || count > kMaxVariables) return start(environment);
  auto* entry = static_cast<char*>(alloca(sizeof kVariable + sizeof g_settings + std::strlen(old)));
  char* value = stpcpy(entry, kVariable);
  char* others = is_traced ? stpcpy(stpcpy(value, g_settings.shim_path), ":") : value;
  char* last = others;
  if (found != nullptr) {
    last = static_cast<char*>(mempcpy(last, old, found - old));
    old = found + std::strlen(g_settings.shim_path);
    if (*old == ':') ++old;
  }
  last = stpcpy(last, old);
  if (last != value && last[-1] == ':') last[-1] = 0;
  auto** changed = static_cast<char**>(alloca((count + 2) * sizeof(char*)));
  char** end = changed;
  for (size_t index = 0; index < count; ++index) {
    if (!IsPreload(environment[index])) *end++ = environment[index];
  }
  if (*value != 0) *end++ = entry;
  *end = nullptr;
  return start(changed);
}

template <auto& kFunction>
int Execute(const char* path, char* const* words, char* const* environment) {
  return WithEnvironment(path, environment,
                         [&](auto* chosen) { return Original<kFunction>()(path, words, chosen); });
}

template <auto& kFunction>
int ExecuteList(const char* path, const char* first, va_list rest, bool with_environment) {
  va_list counted;
  va_copy(counted, rest);
  size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(counted, char*)) ++count;
  va_end(counted);
  auto** words = static_cast<char**>(alloca(count * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  for (size_t index = 1; index < count; ++index) words[index] = va_arg(rest, char*);
  return Execute<kFunction>(path, words, with_environment ? va_arg(rest, char**) : environ);
}

__attribute__((constructor)) void FindInheritedPath() {
  const char* value = getenv("LD_PRELOAD");
  if (value != nullptr) g_inherited = const_cast<char*>(std::strstr(value, g_settings.shim_path));
}

}  // namespace

void FindExecFunctions() {
  Next<execve>("execve");
  Next<execvpe>("execvpe");
  Next<fexecve>("fexecve");
  Next<posix_spawn>("posix_spawn");
  Next<posix_spawnp>("posix_spawnp");
  Next<system>("system");
  Next<popen>("popen");
}

// NOLINTBEGIN(readability-identifier-naming)
CAIRN_EXPORT int execve(const char* path, char* const* words, char* const* environment) noexcept {
  return Execute<::execve>(path, words, environment);
}

CAIRN_EXPORT int execvpe(const char* file, char* const* words, char* const* environment) noexcept {
  return Execute<::execvpe>(file, words, environment);
}

CAIRN_EXPORT int fexecve(int file, char* const* words, char* const* environment) noexcept {
  return WithEnvironment(nullptr, environment,
                         [&](auto* chosen) { return Original<::fexecve>()(file, words, chosen); });
}

CAIRN_EXPORT int execv(const char* path, char* const* words) noexcept {
  return Execute<::execve>(path, words, environ);
}

CAIRN_EXPORT int execvp(const char* file, char* const* words) noexcept {
  return Execute<::execvpe>(file, words, environ);
}

#define CAIRN_EXECL(name, original, with_environment)                                \
  CAIRN_EXPORT int name(const char* path, const char* first, ...) noexcept {         \
    va_list rest;                                                                    \
    va_start(rest, first);                                                           \
    const int result = ExecuteList<::original>(path, first, rest, with_environment); \
    va_end(rest);                                                                    \
    return result;                                                                   \
  }
CAIRN_EXECL(execl, execve, false)
CAIRN_EXECL(execle, execve, true)
CAIRN_EXECL(execlp, execvpe, false)

CAIRN_EXPORT int posix_spawn(pid_t* pid, const char* path,
                             const posix_spawn_file_actions_t* actions,
                             const posix_spawnattr_t* attributes, char* const* words,
                             char* const* environment) {
  return WithEnvironment(path, environment, [&](auto* chosen) {
    return Original<::posix_spawn>()(pid, path, actions, attributes, words, chosen);
  });
}

CAIRN_EXPORT int posix_spawnp(pid_t* pid, const char* file,
                              const posix_spawn_file_actions_t* actions,
                              const posix_spawnattr_t* attributes, char* const* words,
                              char* const* environment) {
  return WithEnvironment(file, environment, [&](auto* chosen) {
    return Original<::posix_spawnp>()(pid, file, actions, attributes, words, chosen);
  });
}

CAIRN_EXPORT int system(const char* command) {
  PrepareShell();
  return Original<::system>()(command);
}

CAIRN_EXPORT FILE* popen(const char* command, const char* mode) {
  PrepareShell();
  return Original<::popen>()(command, mode);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace cairn::heap
