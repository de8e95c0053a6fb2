#include "profile/file/recording_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"

namespace cairn {

RecordingFile::RecordingFile(FileDescriptor file) : file_(std::move(file)) { Measure(file_); }

RecordingFile::RecordingFile(std::string path, bool keep_open)
    : path_(std::move(path)), file_(OpenPath()) {
  Measure(file_);
  if (!keep_open) file_ = {};
}

FileDescriptor RecordingFile::InMemory(Bytes bytes) {
  FileDescriptor file(memfd_create("recording", MFD_CLOEXEC));
  if (!file) FailWithErrno("cannot hold the recording in memory");
  WriteAll(file, bytes);
  return file;
}

FileDescriptor RecordingFile::OpenPath() const {
  FileDescriptor file = OpenRegularFile(path_);
  if (!file && errno == ENOENT && size_ != 0)
    Fail("{} has been removed, as when a store turns over; run the command again", path_);
  if (!file) FailWithErrno("cannot read {}", path_);
  return file;
}

// The lock is tested before the size is taken. Otherwise a recorder could finish in between, and
// the part that was measured would pass for a file that was cut short.
void RecordingFile::Measure(const FileDescriptor& file) {
  struct flock lock{.l_type = F_RDLCK};
  being_written_ = fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  struct stat status{};
  if (fstat(file.get(), &status) != 0) FailWithErrno("cannot read the recording's size");
  size_ = status.st_size;
  modified_ = ToNanoseconds(status.st_mtim);
}

bool RecordingFile::HasChanged() const {
  struct stat status{};
  const int result = file_ ? fstat(file_.get(), &status) : stat(path_.c_str(), &status);
  return result != 0 || ToNanoseconds(status.st_mtim) != modified_;
}

Bytes RecordingFile::Read(uint64_t offset, uint64_t count, std::vector<uint8_t>& buffer) const {
  const FileDescriptor reopened = file_ ? FileDescriptor() : OpenPath();
  const int descriptor = file_ ? file_.get() : reopened.get();
  count = std::min(count, size_ - std::min(size_, offset));
  if (buffer.size() < count) buffer.resize(count);
  size_t filled = 0;
  while (filled < count) {
    const ssize_t got =
        pread(descriptor, &buffer[filled], count - filled, static_cast<off_t>(offset + filled));
    if (got < 0 && errno != EINTR) FailWithErrno("cannot read the recording");
    if (got == 0) break;
    filled += std::max<ssize_t>(got, 0);
  }
  return Bytes(buffer).first(filled);
}

// Where the file system has no locks, readers say that the file was cut short instead.
void MarkAsBeingWritten(const FileDescriptor& file) {
  struct flock lock{.l_type = F_WRLCK};
  fcntl(file.get(), F_OFD_SETLK, &lock);
}

}  // namespace cairn
