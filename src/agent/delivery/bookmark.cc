#include "agent/delivery/bookmark.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <filesystem>
#include <sstream>

#include "base/error.h"

namespace cairn {

Bookmark::Bookmark(const std::string& store, const std::string& url, uint64_t next_segment)
    : position_{next_segment} {
  if (store.empty()) return;
  path_ = fmt::format("{}/.delivered-{:016x}", store, XXH3_64bits(url.data(), url.size()));
  if (!Open() && errno != ENOSPC && errno != EDQUOT) FailWithErrno("cannot write {}", path_);
  // It lies past the store's end if the last segments could not be stored, or were removed.
  if (Position kept; (std::istringstream(ReadToEnd(file_).value_or("")) >> kept.segment >>
                      kept.rows >> kept.requests) &&
                     kept.segment < next_segment) {
    position_ = kept;
  }
  Set(position_);
}

// A file with another name too may be any of the machine's. One that is not at the path has left
// with its store.
bool Bookmark::HasOwnFile() const {
  struct stat status{};
  std::error_code ignored;
  return file_ && fstat(file_.get(), &status) == 0 && S_ISREG(status.st_mode) &&
         status.st_nlink == 1 && std::filesystem::equivalent(path_, PathInProc(file_), ignored);
}

bool Bookmark::Open() {
  if (HasOwnFile()) return true;
  file_ = FileDescriptor(
      open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file_ && !HasOwnFile()) {
    file_ = {};
    errno = EEXIST;
  }
  return static_cast<bool>(file_);
}

// The line has a fixed length and is written in place, so only its first writing needs room.
void Bookmark::Set(Position position) {
  position_ = position;
  const std::string line =
      fmt::format("{:20} {:20} {:20}\n", position.segment, position.rows, position.requests);
  is_saved_ = path_.empty() ||
              (Open() && pwrite(file_.get(), line.data(), line.size(), 0) == std::ssize(line));
}

bool Bookmark::IsSaved() {
  if (!is_saved_ || !HasOwnFile()) Set(position_);
  return is_saved_;
}

}  // namespace cairn
