#pragma once

#include "base/file_descriptor.h"
#include "ingest/records.h"

namespace cairn {

// Opens the very file that a live process mapped, even if it was deleted or is in a container.
// The result is empty rather than another file that now has that path.
FileDescriptor OpenMappedBinary(const MapRecord& record, const std::string& path);

}  // namespace cairn
