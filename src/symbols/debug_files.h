#pragma once

#include <absl/functional/function_ref.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/module_identity.h"
#include "binary/elf_image.h"

namespace cairn {

struct SearchPaths {
  // The user's own folders of binaries and debug files.
  std::vector<std::string> folders;
  // If so, what lies at a module's path counts only if the module has an identity to check.
  bool from_other_machine = false;
  // That of the process, if it is not Cairn's. Paths that a binary names are resolved inside it.
  std::shared_ptr<const FileDescriptor> root;
};

// Opens a regular file whose path came from a process or a binary.
FileDescriptor OpenFile(const std::string& path, const SearchPaths& paths);
// Visits what lies anywhere under the user's folders, until `visit` returns false.
void ForEachFileInFolders(const SearchPaths& paths,
                          absl::FunctionRef<bool(const std::filesystem::path&)> visit);

bool HasDwarf(const ElfImage& image);

// These return null if they find nothing. A file of another build is never returned.
std::unique_ptr<ElfImage> FindBinary(const ModuleIdentity& identity, const SearchPaths& paths);
// The file that the build ID or the debug link of `image` leads to.
std::unique_ptr<ElfImage> FindDebugImage(const ElfImage& image, const SearchPaths& paths);
// The same by build ID alone, for a binary that is not at hand.
std::unique_ptr<ElfImage> FindDebugImage(const std::string& build_id, const SearchPaths& paths);
// The build ID and the path of the file into which dwz moved what several debug files share.
std::optional<ModuleIdentity> SharedDebugLink(const ElfImage& image);
// That file.
std::unique_ptr<ElfImage> FindSharedDebugImage(const ElfImage& image, const SearchPaths& paths);

}  // namespace cairn
