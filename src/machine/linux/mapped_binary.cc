#include "machine/linux/mapped_binary.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>

namespace cairn {
namespace {

bool HasInode(const FileDescriptor& file, uint64_t inode) {
  struct stat status{};
  return file && fstat(file.get(), &status) == 0 && status.st_ino == inode;
}

// A deleted file's inode number is soon used again, so the file must also be old enough.
bool IsMappedFile(const FileDescriptor& file, const MapRecord& record, bool in_own_root) {
  struct stat status{};
  struct statfs system{};
  if (!file || fstat(file.get(), &status) != 0 || fstatfs(file.get(), &system) != 0) return false;
  // Mapping events can give the inode of the layer below.
  const bool renumbered = system.f_type == OVERLAYFS_SUPER_MAGIC;
  const Nanoseconds changed = ToNanoseconds(status.st_ctim);
  const Nanoseconds now = Now(CLOCK_REALTIME);
  const bool changed_since = changed <= now && now - changed < Now() - record.time;
  return (status.st_ino == record.inode || (renumbered && in_own_root)) && !changed_since;
}

FileDescriptor OpenFolder(const std::string& path) {
  return FileDescriptor(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

FileDescriptor TryOpenRootOf(uint32_t pid) { return OpenFolder(fmt::format("/proc/{}/root", pid)); }

// A new mount namespace starts with the same folders, as other mounts.
bool IsSameRoot(const FileDescriptor& one, const FileDescriptor& other) {
  const auto mount_of = [](const FileDescriptor& folder) {
    struct statx status{};
    statx(folder.get(), "", AT_EMPTY_PATH, STATX_MNT_ID, &status);
    return status.stx_mnt_id;
  };
  return IsSameFile(one, other) && mount_of(one) == mount_of(other);
}

}  // namespace

FileDescriptor OpenRootOf(uint32_t pid) {
  FileDescriptor root = TryOpenRootOf(pid);
  return root ? std::move(root) : OpenFolder("/");
}

FileDescriptor OpenMappedBinary(const MapRecord& record, const std::string& path,
                                bool may_be_ours) {
  for (const std::string& link : {fmt::format("/proc/{}/map_files/{:x}-{:x}", record.pid,
                                              record.range.start.value, record.range.end.value),
                                  fmt::format("/proc/{}/exe", record.pid)}) {
    if (FileDescriptor file = OpenRegularFile(link); HasInode(file, record.inode)) return file;
  }
  if (!path.starts_with('/')) return {};
  const FileDescriptor root = TryOpenRootOf(record.pid);
  if (FileDescriptor file = OpenInRoot(root, path); IsMappedFile(file, record, true)) return file;
  FileDescriptor file = OpenRegularFile(path);
  return IsMappedFile(file, record, !root && may_be_ours) ? std::move(file) : FileDescriptor();
}

ForeignRoots::Root ForeignRoots::Remember(FileDescriptor root) {
  constexpr size_t kMostRoots = 32;
  if (!root || IsSameRoot(root, OpenFolder("/"))) return nullptr;
  has_seen_any_ = true;
  const std::lock_guard lock(mutex_);
  for (Remembered& known : roots_) {
    if (!IsSameRoot(*known.root, root)) continue;
    known.seen = Now();
    return known.root;
  }
  if (roots_.size() == kMostRoots) roots_.pop_back();
  roots_.push_front({std::make_shared<FileDescriptor>(std::move(root)), Now()});
  return roots_.front().root;
}

std::vector<ForeignRoots::Root> ForeignRoots::List() {
  const std::lock_guard lock(mutex_);
  std::vector<Root> roots;
  std::ranges::transform(roots_, std::back_inserter(roots), &Remembered::root);
  return roots;
}

void ForeignRoots::CloseUnused() {
  constexpr Nanoseconds kLongestUnseen = 5 * kSecond;
  const std::lock_guard lock(mutex_);
  // A binary that was opened under a root holds it too, and shows that the container still runs.
  std::erase_if(roots_, [now = Now()](const Remembered& known) {
    return known.root.use_count() == 1 && known.seen + kLongestUnseen < now;
  });
}

ForeignRoots::Opened ForeignRoots::Open(const MapRecord& record, const std::string& path) {
  Root own = Remember(TryOpenRootOf(record.pid));
  const std::vector<Root> roots = List();
  if (FileDescriptor file = OpenMappedBinary(record, path, !has_seen_any_)) {
    return {std::move(file), std::move(own)};
  }
  for (const Root& root : roots) {
    FileDescriptor file = OpenInRoot(*root, path);
    if (IsMappedFile(file, record, false)) return {std::move(file), root};
  }
  return {};
}

}  // namespace cairn
