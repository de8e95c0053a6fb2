#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "base/file_descriptor.h"

namespace cairn {

// A .cairn file, from which blocks are read as they are needed. It is not mapped, because all that
// a scan touched would then count as the reader's memory. Any thread may use it.
class RecordingFile {
 public:
  explicit RecordingFile(FileDescriptor file);
  // Unless it is kept open, the path is opened anew for each read. Throws an Error if it cannot be.
  RecordingFile(std::string path, bool keep_open);
  static FileDescriptor InMemory(Bytes bytes);

  // Empty if it was given as a descriptor.
  const std::string& path() const { return path_; }
  // These two are as they were when it was opened.
  uint64_t size() const { return size_; }
  bool being_written() const { return being_written_; }
  // Whether it has been overwritten or replaced since.
  bool HasChanged() const;

  // Gives fewer bytes at the end of the file. The result points into `buffer`.
  Bytes Read(uint64_t offset, uint64_t count, std::vector<uint8_t>& buffer) const;

 private:
  FileDescriptor OpenPath() const;
  void Measure(const FileDescriptor& file);

  std::string path_;
  uint64_t size_ = 0;
  FileDescriptor file_;
  Nanoseconds modified_ = 0;
  bool being_written_ = false;
};

// Tells readers that the file will grow, until the descriptor is closed or its process dies.
void MarkAsBeingWritten(const FileDescriptor& file);

}  // namespace cairn
