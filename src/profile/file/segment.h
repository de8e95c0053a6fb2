#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <string>

#include "profile/file/chunk.h"
#include "profile/profile.h"

namespace cairn {

// One segment of a file: its tables, with its own IDs, and where its events lie.
struct Segment {
  SegmentStart start;  // All zeros in version 1, where a file is one segment.
  Profile profile;
};

// Refuses a file whose few bytes would unpack to more work than any real recording's do.
class ExpansionLimit {
 public:
  explicit ExpansionLimit(uint64_t file_bytes);

  // Counts bytes of tables, or values of events. Throws an Error past the limit.
  void Count(uint64_t more);

 private:
  uint64_t left_;
};

// Runs `read`, and says in any Error that it throws where the chunk lies.
void ReadChunkAt(uint64_t offset, absl::FunctionRef<void()> read);

// Each of these gives the file's segments to `take`, as far as the file is intact. They return that
// length, unless the file is complete. They throw an Error if it is corrupt behind its checksums.
std::optional<uint64_t> ReadVersion1(const std::shared_ptr<const RecordingFile>& file,
                                     absl::FunctionRef<void(Segment)> take);
std::optional<uint64_t> ReadVersion2(const std::shared_ptr<const RecordingFile>& file,
                                     uint64_t checked_bytes, absl::FunctionRef<void(Segment)> take);

}  // namespace cairn
