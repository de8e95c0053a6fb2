#pragma once

#include <string>
#include <vector>

#include "base/byte_reader.h"
#include "base/file_descriptor.h"
#include "profile/profile.h"
#include "profile/time_range.h"

// Opens .cairn files. The tables are read at once, and the events when a scan needs them. A file
// that is cut short, damaged or still being written gives all that is intact, with a warning; its
// frames may lack names. These throw an Error if a file cannot be read at all.
namespace cairn {

bool IsCairnFile(Bytes bytes);

// A file up to this size is checked whole when it is opened, which takes no time worth saving. A
// larger one is opened by its index, and each block is checked when it is read.
inline constexpr uint64_t kCheckedWholeBytes = 16 << 20;

Profile ReadCairnFile(FileDescriptor file, uint64_t checked_bytes = kCheckedWholeBytes);
Profile ReadCairnFile(Bytes bytes, uint64_t checked_bytes = kCheckedWholeBytes);
// Several recordings as one. A file whose header cannot be read is left out, with a warning.
// With a span, the result covers at least that time.
Profile ReadCairnFiles(const std::vector<std::string>& paths,
                       std::optional<DatedSpan> span = std::nullopt);

}  // namespace cairn
