// bin/cairn of the tarball. It is static, and starts the program with the loader and the libraries
// in lib/cairn, so that neither it nor the programs that it records see the other's.
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

int main(int count, char** words) {
  constexpr int kExitCannotRun = 127;
  std::array<char, PATH_MAX> root{};
  if (readlink("/proc/self/exe", root.data(), root.size() - 1) < 0) {
    std::perror("cairn: cannot find its own folder; mount /proc");
    return kExitCannotRun;
  }
  for (int level = 0; level < 2; ++level) {
    if (char* slash = std::strrchr(root.data(), '/')) *slash = 0;
  }
  std::array<std::array<char, PATH_MAX + 32>, 2> paths{};
  auto& [loader, program] = paths;
  // A process is named after the file that the kernel starts.
  std::snprintf(loader.data(), loader.size(), "%s/lib/cairn/cairn", root.data());
  std::snprintf(program.data(), program.size(), "%s/libexec/cairn", root.data());
  auto* all = static_cast<const char**>(std::calloc(count + 4, sizeof(char*)));
  all[0] = loader.data();
  all[1] = "--library-path";
  all[2] = "$ORIGIN/../lib/cairn";  // A plain path would be split at any colon in it.
  all[3] = program.data();
  for (int index = 1; index < count; ++index) all[index + 3] = words[index];
  // Such a library is meant for the machine's glibc. The program puts the variable back.
  if (const char* preload = std::getenv("LD_PRELOAD")) {
    setenv("CAIRN_HIDDEN_PRELOAD", preload, 1);
    unsetenv("LD_PRELOAD");
  }
  execv(loader.data(), const_cast<char* const*>(all));
  std::perror("cairn: cannot start lib/cairn/cairn; keep the whole folder together");
  std::free(static_cast<void*>(all));
  return kExitCannotRun;
}
