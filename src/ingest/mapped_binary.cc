#include "ingest/mapped_binary.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace cairn {
namespace {

bool HasInode(const FileDescriptor& file, uint64_t inode) {
  struct stat status{};
  return file && fstat(file.get(), &status) == 0 && status.st_ino == inode;
}

// A deleted file's inode number is soon used again, so the file must also be old enough.
bool IsMappedFile(const FileDescriptor& file, const MapRecord& record) {
  struct stat status{};
  struct statfs system{};
  if (!file || fstat(file.get(), &status) != 0 || fstatfs(file.get(), &system) != 0) return false;
  // Mapping events can give the inode of the layer below.
  const bool renumbered = system.f_type == OVERLAYFS_SUPER_MAGIC;
  const Nanoseconds changed = status.st_ctim.tv_sec * kSecond + status.st_ctim.tv_nsec;
  const Nanoseconds now = Now(CLOCK_REALTIME);
  const bool changed_since = changed <= now && now - changed < Now() - record.time;
  return (status.st_ino == record.inode || renumbered) && !changed_since;
}

}  // namespace

FileDescriptor OpenRootOf(uint32_t pid) {
  constexpr int kFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;
  FileDescriptor root(open(fmt::format("/proc/{}/root", pid).c_str(), kFlags));
  return root ? std::move(root) : FileDescriptor(open("/", kFlags));
}

FileDescriptor OpenInRoot(const FileDescriptor& root, const std::string& path) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  const FileDescriptor found(
      static_cast<int>(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)));
  return found ? OpenRegularFile(fmt::format("/proc/self/fd/{}", found.get())) : FileDescriptor();
}

FileDescriptor OpenMappedBinary(const MapRecord& record, const std::string& path) {
  for (const std::string& link : {fmt::format("/proc/{}/map_files/{:x}-{:x}", record.pid,
                                              record.range.start.value, record.range.end.value),
                                  fmt::format("/proc/{}/exe", record.pid)}) {
    if (FileDescriptor file = OpenRegularFile(link); HasInode(file, record.inode)) return file;
  }
  if (!path.starts_with('/')) return {};
  if (FileDescriptor file = OpenInRoot(OpenRootOf(record.pid), path); IsMappedFile(file, record))
    return file;
  FileDescriptor file = OpenRegularFile(path);
  return IsMappedFile(file, record) ? std::move(file) : FileDescriptor();
}

}  // namespace cairn
