#include "base/file_descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/error.h"
#include "base/shortage.h"

namespace cairn {
namespace {

FileDescriptor Open(const std::string& path, int flags) {
  FileDescriptor file(open(path.c_str(), flags | O_CLOEXEC));
  if (!file) NoteShortage(errno);
  return file;
}

}  // namespace

FileDescriptor::~FileDescriptor() {
  if (descriptor_ < 0) return;
  const int error_number = errno;
  close(descriptor_);
  errno = error_number;
}

std::string PathInProc(const FileDescriptor& file) {
  return fmt::format("/proc/self/fd/{}", file.get());
}

FileDescriptor OpenRegularFile(const std::string& path) {
  const FileDescriptor handle = Open(path, O_PATH);
  struct stat status{};
  if (!handle || fstat(handle.get(), &status) != 0) return {};
  if (!S_ISREG(status.st_mode)) {
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return {};
  }
  // Going through the handle opens the file that was checked, whatever the path names by now.
  return Open(PathInProc(handle), O_RDONLY | O_NONBLOCK);
}

void WriteAll(const FileDescriptor& file, Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) throw Error(ErrnoText(errno));
    bytes = bytes.subspan(written);
  }
}

std::optional<std::string> ReadToEnd(const FileDescriptor& file) {
  std::string content;
  std::array<char, 16384> block;
  while (true) {
    const ssize_t count = read(file.get(), block.data(), block.size());
    if (count == 0) return content;
    if (count > 0) content.append(block.data(), count);
    if (count < 0 && errno != EINTR) return std::nullopt;
  }
}

std::optional<std::string> ReadFile(const std::string& path) {
  const FileDescriptor file = OpenRegularFile(path);
  return file ? ReadToEnd(file) : std::nullopt;
}

}  // namespace cairn
