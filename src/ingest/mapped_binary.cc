#include "ingest/mapped_binary.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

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

FileDescriptor OpenMappedBinary(const MapRecord& record, const std::string& path) {
  for (const std::string& link : {fmt::format("/proc/{}/map_files/{:x}-{:x}", record.pid,
                                              record.range.start.value, record.range.end.value),
                                  fmt::format("/proc/{}/exe", record.pid)}) {
    if (FileDescriptor file = OpenRegularFile(link); HasInode(file, record.inode)) return file;
  }
  if (!path.starts_with('/')) return {};
  for (const std::string& root : {fmt::format("/proc/{}/root", record.pid), std::string()}) {
    if (FileDescriptor file = OpenRegularFile(root + path); IsMappedFile(file, record)) return file;
  }
  return {};
}

}  // namespace cairn
