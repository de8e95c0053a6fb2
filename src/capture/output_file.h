#pragma once

#include <atomic>
#include <string>

#include "base/file_descriptor.h"

namespace cairn {

// The file of a new recording. Until Claim, whatever was at the path is left as it was.
class OutputFile {
 public:
  // Throws an Error if the path cannot be written.
  explicit OutputFile(std::string path);
  ~OutputFile();

  // Moves an earlier file to PATH.old, and this one to the path.
  void Claim();
  // Another thread may call this, one at a time.
  void Write(Bytes bytes);
  uint64_t size() const { return size_; }

 private:
  std::string path_;
  std::string temporary_;  // Empty once claimed, and for a pipe or a device.
  FileDescriptor file_;
  std::atomic<uint64_t> size_ = 0;
};

}  // namespace cairn
