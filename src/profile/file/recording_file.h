#pragma once

#include <string>
#include <vector>

#include "base/file_descriptor.h"

namespace cairn {

// A .cairn file, from which blocks are read as they are needed. It is not mapped, because all that
// a scan touched would then count as the reader's memory. Any thread may use it.
class RecordingFile {
 public:
  explicit RecordingFile(FileDescriptor file);
  // Opens the path anew for each read, since a folder can hold more files than a process may have
  // open. Throws an Error if it cannot be opened.
  explicit RecordingFile(std::string path);
  static FileDescriptor InMemory(Bytes bytes);

  // Empty if it was given as a descriptor.
  const std::string& path() const { return path_; }
  // These two are as they were when it was opened.
  uint64_t size() const { return size_; }
  bool being_written() const { return being_written_; }

  // Gives fewer bytes at the end of the file. The result points into `buffer`.
  Bytes Read(uint64_t offset, uint64_t count, std::vector<uint8_t>& buffer) const;

 private:
  FileDescriptor OpenPath() const;
  void Measure(const FileDescriptor& file);

  std::string path_;
  FileDescriptor file_;
  uint64_t size_ = 0;
  bool being_written_ = false;
};

// Tells readers that the file will grow, until the descriptor is closed or its process dies.
void MarkAsBeingWritten(const FileDescriptor& file);

}  // namespace cairn
