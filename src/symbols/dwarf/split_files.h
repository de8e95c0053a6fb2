#pragma once

#include <map>

#include "symbols/debug_files.h"
#include "symbols/dwarf/package.h"
#include "symbols/dwarf/split_unit.h"

namespace cairn {

// Finds the .dwo files and packages of one binary, and keeps them open. A unit is matched by its
// ID, so one of another build is never used.
class SplitFiles {
 public:
  // `owners` are the paths of the binary and of its debug file.
  SplitFiles(std::vector<std::string> owners, SearchPaths paths)
      : owners_(std::move(owners)), paths_(std::move(paths)) {}

  // `path` is where the compiler left the unit. Throws an Error with the reason and the fix.
  std::unique_ptr<SplitUnit> Open(const Skeleton& skeleton, const std::string& path);

 private:
  void Search();
  void AddPackage(const FileDescriptor& file, const std::string& path);
  std::unique_ptr<SplitUnit> OpenDwo(const Skeleton& skeleton, const FileDescriptor& file,
                                     const std::string& path);

  std::vector<std::string> owners_;
  SearchPaths paths_;
  bool searched_ = false;
  std::vector<DwarfPackage> packages_;
  std::string package_problem_;
  std::multimap<std::string, std::string> dwo_paths_by_name_;  // In the user's folders.
  std::vector<std::unique_ptr<ElfImage>> dwo_images_;
};

}  // namespace cairn
