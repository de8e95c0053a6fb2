#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "analysis/stacks/source_listing.h"

namespace cairn {

// The folders from which the viewer may show source files. A recording's paths are not trusted.
class SourceFolders {
 public:
  struct File {
    std::string path;
    SourceListing listing;
  };

  // Throws an Error if one is not a folder.
  explicit SourceFolders(const std::vector<std::string>& folders);

  // Finds a text file by its recorded path, or else by the longest end of that path that exists in
  // a folder. With all links followed, it must lie under a folder, and not be hidden there.
  std::optional<File> Read(const std::string& recorded, const Profile& profile) const;
  std::string Listed() const;

 private:
  std::optional<File> ReadIfAllowed(const std::filesystem::path& path,
                                    const Profile& profile) const;

  std::vector<std::filesystem::path> folders_;
};

}  // namespace cairn
