#include "base/own_file.h"

#include <sys/auxv.h>

#include <cerrno>

namespace cairn {

std::string OwnFilePath() {
  // AT_BASE is zero if the kernel started the loader as a program. The loader then passes on the
  // path of the real one as its first argument.
  return getauxval(AT_BASE) != 0 ? "/proc/self/exe" : program_invocation_name;
}

}  // namespace cairn
