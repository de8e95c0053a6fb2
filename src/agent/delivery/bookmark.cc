#include "agent/delivery/bookmark.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <sstream>

#include "base/error.h"

namespace cairn {

Bookmark::Bookmark(const std::string& store, const std::string& url, uint64_t next_segment)
    : position_{next_segment} {
  if (store.empty()) return;
  const std::string path =
      fmt::format("{}/.delivered-{:016x}", store, XXH3_64bits(url.data(), url.size()));
  file_ = FileDescriptor(
      open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file_ && errno != ENOSPC && errno != EDQUOT) FailWithErrno("cannot write {}", path);
  if (struct stat status{}; file_ && (fstat(file_.get(), &status) != 0 ||
                                      !S_ISREG(status.st_mode) || status.st_nlink != 1)) {
    Fail("{} is not a file of the agent's; remove it", path);
  }
  // It lies past the store's end if the last segments could not be stored, or were removed.
  if (Position kept; (std::istringstream(ReadToEnd(file_).value_or("")) >> kept.segment >>
                      kept.rows >> kept.requests) &&
                     kept.segment < next_segment) {
    position_ = kept;
  }
  Set(position_);
}

// The line has a fixed length and is written in place, which works on a full disk too.
bool Bookmark::Set(Position position) {
  position_ = position;
  const std::string line =
      fmt::format("{:20} {:20} {:20}\n", position.segment, position.rows, position.requests);
  return !file_ || pwrite(file_.get(), line.data(), line.size(), 0) == std::ssize(line);
}

}  // namespace cairn
