#pragma once

#include "base/file_descriptor.h"

namespace cairn {

// Opens a regular file as a process with that root would: no link or ".." leads out of it.
FileDescriptor OpenInRoot(const FileDescriptor& root, const std::string& path);

// Whether both are the same file, or the same folder.
bool IsSameFile(const FileDescriptor& one, const FileDescriptor& other);

}  // namespace cairn
