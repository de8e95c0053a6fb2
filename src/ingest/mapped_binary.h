#pragma once

#include "base/file_descriptor.h"
#include "ingest/records.h"

namespace cairn {

// The root folder of a process; Cairn's own if the process has gone.
FileDescriptor OpenRootOf(uint32_t pid);
// Opens a regular file as a process with that root would: no link or ".." leads out of it.
FileDescriptor OpenInRoot(const FileDescriptor& root, const std::string& path);

// Opens the very file that a live process mapped, even if it was deleted or is in a container.
// The result is empty rather than another file that now has that path.
FileDescriptor OpenMappedBinary(const MapRecord& record, const std::string& path);

}  // namespace cairn
