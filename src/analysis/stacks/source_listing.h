#pragma once

#include "base/file_descriptor.h"
#include "profile/profile.h"

namespace cairn {

// The text of a source file, for `annotate` and the viewer.
struct SourceListing {
  static constexpr uint64_t kMaxBytes = 32 << 20;

  // Absent unless the file is open, and is text of a fit size.
  static std::optional<SourceListing> Read(const FileDescriptor& file, const Profile& profile);

  // Sets the doubt, if it had none and the file is newer than the binary. Returns whether it did.
  bool DoubtIfNewerThan(const ModuleIdentity& binary);
  // Empty if there is no such line.
  std::string_view LineAt(uint32_t number) const;

  std::vector<std::string> lines;
  Nanoseconds written = 0;  // Since 1970.
  std::string doubt;        // Why they may not be those that ran, or empty.
};

}  // namespace cairn
