#include "base/staged_file.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <filesystem>
#include <optional>
#include <random>

#include "base/error.h"

namespace cairn {
namespace {

// Where a path leads. Descriptors hold it, so that nobody can swap a link in afterwards.
struct Destination {
  FileDescriptor folder;  // None for what a link in /proc leads to, such as /dev/stdout.
  std::string name;
  FileDescriptor existing;
  // The user whose link led root into a folder that is open to all, such as /tmp.
  std::optional<uid_t> guide;
  std::optional<int> own_descriptor;  // The path stands for this, as /dev/stdout does for 1.
};

struct statx StatusOf(const FileDescriptor& file) {
  struct statx status{};
  statx(file.get(), "", AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &status);
  return status;
}

FileDescriptor Locate(int folder, const std::string& name, int flags = 0) {
  return FileDescriptor(openat(folder, name.c_str(), O_PATH | O_CLOEXEC | flags));
}

bool IsOpenToAll(const struct statx& status) {
  return S_ISDIR(status.stx_mode) && (status.stx_mode & S_IWOTH) != 0;
}

// Whether root may go where a link leads. It notes a link that leaves root among others' files.
bool MayFollow(const FileDescriptor& link, Destination& target) {
  const uid_t owner = StatusOf(link).stx_uid;
  const struct statx reached = StatusOf(target.existing ? target.existing : target.folder);
  if (geteuid() != 0 || owner == 0 || owner == reached.stx_uid) return true;
  target.guide = owner;
  return IsOpenToAll(reached);
}

std::optional<int> OwnDescriptorAt(const Destination& link) {
  const struct statx folder = StatusOf(link.folder);
  const struct statx own = StatusOf(Locate(AT_FDCWD, "/proc/self/fd"));
  int number = 0;
  const bool is_own = folder.stx_ino == own.stx_ino && folder.stx_dev_minor == own.stx_dev_minor;
  return is_own && absl::SimpleAtoi(link.name, &number) ? std::optional(number) : std::nullopt;
}

// Throws an Error that holds only the reason.
Destination Follow(int start, const std::filesystem::path& path, int& links_left) {
  Destination at{.existing = Locate(start, ".")};
  if (path.is_absolute()) at.existing = Locate(AT_FDCWD, "/");
  for (const std::filesystem::path& part : path.relative_path()) {
    if (!at.existing) throw Error(ErrnoText(ENOENT));
    at = {.folder = std::move(at.existing),
          .name = part.empty() ? "." : part.string(),
          .guide = at.guide};
    at.existing = Locate(at.folder.get(), at.name, O_NOFOLLOW);
    if (!at.existing && errno != ENOENT) throw Error(ErrnoText(errno));
    if (!at.existing) continue;
    const struct statx status = StatusOf(at.existing);
    if (at.guide && status.stx_uid != at.guide && !IsOpenToAll(status))
      Fail("another user's link leads to {}, which is not theirs", at.name);
    if (!S_ISLNK(status.stx_mode)) continue;
    if (struct statfs system{};
        fstatfs(at.existing.get(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC) {
      at = {.existing = Locate(at.folder.get(), at.name), .own_descriptor = OwnDescriptorAt(at)};
      continue;
    }
    if (--links_left < 0) throw Error(ErrnoText(ELOOP));
    std::array<char, PATH_MAX> text{};
    if (readlinkat(at.existing.get(), "", text.data(), text.size() - 1) < 0)
      throw Error(ErrnoText(errno));
    Destination target = Follow(at.folder.get(), text.data(), links_left);
    if (!MayFollow(at.existing, target))
      Fail("{} is another user's link to {}, which is not theirs", at.name, text.data());
    at = std::move(target);
  }
  return at;
}

std::string TemporaryName() {
  std::random_device random;
  return fmt::format(".cairn-{:08x}{:08x}", random(), random());
}

// Giving a file away can fail, as on a FAT file system. It is then still worth having.
void TryToGive(const FileDescriptor& file, uid_t user, gid_t group) {
  [[maybe_unused]] const int result = fchown(file.get(), user, group);
}

}  // namespace

void GiveToUserOfSudo(const FileDescriptor& file) {
  const char* user_text = std::getenv("SUDO_UID");
  const char* group_text = std::getenv("SUDO_GID");
  uid_t user = 0;
  gid_t group = -1;
  if (geteuid() != 0 || user_text == nullptr || !absl::SimpleAtoi(user_text, &user)) return;
  if (group_text != nullptr && !absl::SimpleAtoi(group_text, &group)) return;
  TryToGive(file, user, group);
}

StagedFile::StagedFile(std::string path, mode_t mode, Earlier earlier) try
    : path_(path), earlier_(earlier) {
  int links_left = 40;  // As in the kernel.
  if (path_.empty()) throw Error(ErrnoText(ENOENT));
  Destination place = Follow(AT_FDCWD, path_, links_left);
  const struct statx old = StatusOf(place.existing);
  if (const std::optional<int> own = place.own_descriptor; own && place.existing) {
    // Those that Cairn opens for itself close on exec.
    if (fcntl(*own, F_GETFD) != 0 || (fcntl(*own, F_GETFL) & O_ACCMODE) == O_RDONLY)
      Fail("descriptor {} is not open for writing", *own);
    // Opening a file anew would lose the shell's place in it, and its wish to append.
    if (S_ISREG(old.stx_mode) || S_ISSOCK(old.stx_mode))
      file_ = FileDescriptor(fcntl(*own, F_DUPFD_CLOEXEC, 0));
    if (file_) return;
  }
  const bool is_fixed = (old.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 ||
                        faccessat(place.folder.get(), ".", W_OK, AT_EACCESS) != 0;
  if (!place.folder || (place.existing && !S_ISREG(old.stx_mode)) ||
      (place.existing && is_fixed && earlier == Earlier::kReplace)) {
    file_ = FileDescriptor(open(PathInProc(place.existing).c_str(), O_WRONLY | O_CLOEXEC));
    if (!file_) throw Error(ErrnoText(errno));
    must_empty_ = S_ISREG(old.stx_mode);
    return;
  }
  if (place.existing && faccessat(place.folder.get(), place.name.c_str(), W_OK, AT_EACCESS) != 0)
    throw Error(ErrnoText(errno));
  if (place.existing && earlier == Earlier::kKeepAsOld &&
      Locate(place.folder.get(), place.name + ".old", O_DIRECTORY | O_NOFOLLOW)) {
    Fail("the earlier one cannot be kept, since {}.old is a folder", place.name);
  }
  folder_ = std::move(place.folder);
  name_ = std::move(place.name);
  Create(mode);
  if (place.existing && earlier == Earlier::kReplace) {
    fchmod(file_.get(), old.stx_mode & ACCESSPERMS);
    TryToGive(file_, old.stx_uid, old.stx_gid);
  } else {
    GiveToUserOfSudo(file_);
  }
} catch (const Error& error) {
  Fail("cannot write {}: {}", path, error.what());
}

// A file without a name leaves nothing behind if Cairn is killed, but NFS and others have none.
void StagedFile::Create(mode_t mode) {
  constexpr int kFlags = O_WRONLY | O_CLOEXEC;
  file_ = FileDescriptor(openat(folder_.get(), ".", kFlags | O_TMPFILE, mode));
  if (file_) return;
  temporary_ = TemporaryName();
  file_ =
      FileDescriptor(openat(folder_.get(), temporary_.c_str(), kFlags | O_CREAT | O_EXCL, mode));
  if (!file_) throw Error(ErrnoText(errno));
}

StagedFile::~StagedFile() {
  if (folder_ && !temporary_.empty()) unlinkat(folder_.get(), temporary_.c_str(), 0);
}

const FileDescriptor& StagedFile::ForWriting() {
  if (std::exchange(must_empty_, false) && ftruncate(file_.get(), 0) != 0)
    FailWithErrno("cannot write {}", path_);
  return file_;
}

void StagedFile::Commit() {
  if (!folder_) return;
  const int folder = folder_.get();
  if (temporary_.empty()) {
    temporary_ = TemporaryName();
    if (linkat(AT_FDCWD, PathInProc(file_).c_str(), folder, temporary_.c_str(),
               AT_SYMLINK_FOLLOW) != 0) {
      FailWithErrno("cannot write {}", path_);
    }
  }
  if (earlier_ == Earlier::kKeepAsOld &&
      renameat(folder, name_.c_str(), folder, (name_ + ".old").c_str()) != 0 && errno != ENOENT) {
    FailWithErrno("cannot keep the earlier file as {}.old", path_);
  }
  if (renameat(folder, temporary_.c_str(), folder, name_.c_str()) != 0)
    FailWithErrno("cannot write {}", path_);
  folder_ = {};
}

}  // namespace cairn
