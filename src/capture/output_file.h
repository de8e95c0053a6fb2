#pragma once

#include <atomic>
#include <string>

#include "base/staged_file.h"

namespace cairn {

// The file of a new recording. Until Claim, whatever was at the path is left as it was.
class OutputFile {
 public:
  // Throws an Error if the path cannot be written.
  explicit OutputFile(const std::string& path);

  // Moves an earlier file to PATH.old, and this one to the path.
  void Claim() { file_.Commit(); }
  // Another thread may call this, one at a time.
  void Write(Bytes bytes);
  bool IsStandardOutput();
  uint64_t size() const { return size_; }

 private:
  std::string path_;
  StagedFile file_;
  std::atomic<uint64_t> size_ = 0;
};

}  // namespace cairn
