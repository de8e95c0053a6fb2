#include "analysis/stacks/source_listing.h"

#include <absl/strings/str_split.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "profile/facts.h"

namespace cairn {

std::optional<SourceListing> SourceListing::Read(const FileDescriptor& file,
                                                 const Profile& profile) {
  struct stat status{};
  // Files in /proc claim to be empty.
  if (fstat(file.get(), &status) != 0 || status.st_size == 0 ||
      std::cmp_greater(status.st_size, kMaxBytes)) {
    return std::nullopt;
  }
  const std::optional<std::string> text = ReadToEnd(file);
  if (!text || text->find('\0') != std::string::npos) return std::nullopt;
  SourceListing listing{absl::StrSplit(*text, '\n'), ToNanoseconds(status.st_mtim)};
  const std::optional<uint64_t> started = facts::Number(profile, facts::kStarted);
  if (started && listing.written > *started)
    listing.doubt = "written since the recording began, so its lines may have moved";
  return listing;
}

bool SourceListing::DoubtIfNewerThan(const ModuleIdentity& binary) {
  struct stat status{};
  if (!doubt.empty() || binary.kind != ModuleKind::kFile ||
      stat(binary.path.c_str(), &status) != 0 || written <= ToNanoseconds(status.st_mtim))
    return false;
  doubt = "newer than the binary, so its lines may have moved";
  return true;
}

std::string_view SourceListing::LineAt(uint32_t number) const {
  return number != 0 && number <= lines.size() ? lines[number - 1] : std::string_view();
}

}  // namespace cairn
