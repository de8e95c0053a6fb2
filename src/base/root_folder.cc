#include "base/root_folder.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/shortage.h"

namespace cairn {

FileDescriptor OpenInRoot(const FileDescriptor& root, const std::string& path) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  const FileDescriptor found(
      static_cast<int>(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)));
  if (!found) NoteShortage(errno);
  return found ? OpenRegularFile(PathInProc(found)) : FileDescriptor();
}

bool IsSameFile(const FileDescriptor& one, const FileDescriptor& other) {
  struct stat first{};
  struct stat second{};
  return fstat(one.get(), &first) == 0 && fstat(other.get(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

}  // namespace cairn
