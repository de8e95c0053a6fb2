#include "capture/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "profile/file/recording_file.h"

namespace cairn {

namespace fs = std::filesystem;

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path_, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    file_ = FileDescriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  } else if (!path_.empty() && (!fs::exists(status) || access(path_.c_str(), W_OK) == 0)) {
    if (fs::exists(status) && fs::is_symlink(path_, ignored)) path_ = fs::canonical(path_, ignored);
    std::string pattern = fs::path(path_).parent_path() / ".cairn-XXXXXX";
    file_ = FileDescriptor(mkostemp(pattern.data(), O_CLOEXEC));
    if (file_) temporary_ = pattern;
  }
  if (!file_) Fail("cannot write {}: {}; choose another path with -o", path_, ErrnoText(errno));
  MarkAsBeingWritten(file_);
  if (!temporary_.empty() && fs::exists(status) && fs::is_directory(path_ + ".old", ignored)) {
    unlink(temporary_.c_str());
    Fail("cannot keep the earlier {0}, since {0}.old is a folder; choose another path with -o",
         path_);
  }
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::Claim() {
  if (temporary_.empty()) return;
  if (rename(path_.c_str(), (path_ + ".old").c_str()) != 0 && errno != ENOENT) {
    FailWithErrno("cannot keep the earlier recording as {}.old", path_);
  }
  if (rename(temporary_.c_str(), path_.c_str()) != 0) FailWithErrno("cannot write {}", path_);
  temporary_.clear();
}

void OutputFile::Write(Bytes bytes) {
  try {
    WriteAll(file_, bytes);
  } catch (const Error& error) {
    Fail("cannot write {}: {}; free some space, or choose another path with -o", path_,
         error.what());
  }
  size_ += bytes.size();
}

}  // namespace cairn
