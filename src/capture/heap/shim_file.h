#pragma once

#include <string>

#include "base/file_descriptor.h"

namespace cairn {

// The file that LD_PRELOAD names. A static program can pass that variable on long after the
// recorder has ended, so the file lies in a folder where no other user can ever put one of the same
// name. It is removed with this object, or else by a later recorder.
class ShimFile {
 public:
  // The file starts empty. Throws an Error if there is no place for it.
  ShimFile();
  ShimFile(const ShimFile&) = delete;
  ~ShimFile();

  const FileDescriptor& file() const { return file_; }
  const std::string& path() const { return path_; }
  // False if there was no such folder, and the path leads through the recorder's process ID.
  bool is_private() const { return is_private_; }

 private:
  bool CreateUnder(const std::string& parent);

  FileDescriptor file_;
  std::string path_;
  bool is_private_ = false;
};

// A file that can be sealed, and the path by which other processes reach it. They throw an Error.
FileDescriptor CreateInMemory(const char* name);
std::string PathForOthers(const FileDescriptor& file);

}  // namespace cairn
