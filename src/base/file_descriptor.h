#pragma once

#include <optional>
#include <string>
#include <utility>

#include "base/byte_reader.h"

namespace cairn {

// Owns a descriptor, or none.
class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int descriptor) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileDescriptor& operator=(FileDescriptor other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_ = -1;
};

// A path that leads this process to the open file, whatever has become of its name.
std::string PathInProc(const FileDescriptor& file);

// Opens a regular file for reading. A FIFO or a device at that path is never opened, since that
// can block or have effects. On failure the result is empty and errno says why.
FileDescriptor OpenRegularFile(const std::string& path);

// Throws an Error that holds only the system's reason.
void WriteAll(const FileDescriptor& file, Bytes bytes);

// For files whose size is not known beforehand, such as pipes and those in /proc.
std::optional<std::string> ReadToEnd(const FileDescriptor& file);
std::optional<std::string> ReadFile(const std::string& path);

}  // namespace cairn
