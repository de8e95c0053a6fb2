#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace cairn {

// The folders from which the viewer may show source files. A recording's paths are not trusted.
class SourceFolders {
 public:
  struct File {
    std::string path;
    std::string text;
  };

  static constexpr uint64_t kMaxBytes = 16 << 20;

  // Throws an Error if one is not a folder.
  explicit SourceFolders(const std::vector<std::string>& folders);

  // Finds a text file by its recorded path, or else by the longest end of that path that exists in
  // a folder. With all links followed, it must lie under a folder, and not be hidden there.
  std::optional<File> Read(const std::string& recorded) const;
  std::string Listed() const;

 private:
  std::optional<File> ReadIfAllowed(const std::filesystem::path& path) const;

  std::vector<std::filesystem::path> folders_;
};

}  // namespace cairn
