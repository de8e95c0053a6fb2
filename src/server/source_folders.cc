#include "server/source_folders.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linux/limits.h>

#include <algorithm>

#include "base/error.h"
#include "base/file_descriptor.h"

namespace cairn {

namespace fs = std::filesystem;

SourceFolders::SourceFolders(const std::vector<std::string>& folders) {
  for (const std::string& folder : folders) {
    std::error_code error;
    if (!fs::is_directory(folder, error)) Fail("--source {} is not a folder", folder);
    folders_.push_back(fs::canonical(folder));
  }
}

std::string SourceFolders::Listed() const {
  const std::vector<std::string> names(folders_.begin(), folders_.end());
  return fmt::format("{}", fmt::join(names, ", "));
}

std::optional<SourceFolders::File> SourceFolders::ReadIfAllowed(const fs::path& path,
                                                                const Profile& profile) const {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  // ".." starts with a dot too.
  const auto holds = [&](const fs::path& folder) {
    const fs::path below = real.lexically_relative(folder);
    return !below.empty() && std::none_of(below.begin(), below.end(), [](const fs::path& part) {
      return part.native().starts_with('.');
    });
  };
  if (error || std::ranges::none_of(folders_, holds)) return std::nullopt;
  const FileDescriptor file = OpenRegularFile(real);
  // A folder on the way may have become a link meanwhile.
  if (!file || fs::read_symlink(PathInProc(file), error) != real) return std::nullopt;
  std::optional<SourceListing> listing = SourceListing::Read(file, profile);
  if (!listing) return std::nullopt;
  return File{real, std::move(*listing)};
}

std::optional<SourceFolders::File> SourceFolders::Read(const std::string& recorded,
                                                       const Profile& profile) const {
  if (recorded.size() > PATH_MAX || recorded.find('\0') != std::string::npos) return std::nullopt;
  std::string rest = recorded;
  std::ranges::replace(rest, '\\', '/');
  if (rest.starts_with('/')) {
    if (std::optional<File> file = ReadIfAllowed(rest, profile)) return file;
    // The file is on this machine, so one of the same name in a folder is another.
    if (std::error_code error; fs::exists(rest, error)) return std::nullopt;
  }
  while (!rest.empty()) {
    for (const fs::path& folder : folders_) {
      if (std::optional<File> file = ReadIfAllowed(folder / rest, profile)) return file;
    }
    rest.erase(0, std::min(rest.find('/'), rest.size() - 1) + 1);
  }
  return std::nullopt;
}

}  // namespace cairn
