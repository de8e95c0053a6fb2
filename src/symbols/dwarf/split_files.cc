#include "symbols/dwarf/split_files.h"

#include <filesystem>

#include "base/error.h"

namespace cairn {

void SplitFiles::AddPackage(const FileDescriptor& file, const std::string& path) {
  try {
    if (file) packages_.emplace_back(std::make_unique<ElfImage>(MappedFile::Private(file), path));
  } catch (const Error& error) {
    package_problem_ = fmt::format("the DWARF package {} is damaged: {}", path, error.what());
  }
}

void SplitFiles::Search() {
  for (const std::string& owner : owners_) {
    const std::string path = owner + ".dwp";
    const size_t known = packages_.size();
    AddPackage(OpenFile(path, paths_), path);
    if (packages_.size() == known) continue;
    package_problem_ = fmt::format("the DWARF package {} is of another build", path);
  }
  ForEachFileInFolders(paths_, [&](const std::filesystem::path& path) {
    if (path.extension() == ".dwp") AddPackage(OpenRegularFile(path), path);
    if (path.extension() == ".dwo") dwo_paths_by_name_.emplace(path.filename(), path);
    return true;
  });
}

std::unique_ptr<SplitUnit> SplitFiles::OpenDwo(const Skeleton& skeleton, const FileDescriptor& file,
                                               const std::string& path) {
  try {
    auto image = std::make_unique<ElfImage>(MappedFile::Private(file), path);
    DwarfSections parts = DwarfSections::Of(*image, ".dwo");
    // With -fdebug-types-section, each type has a section of this name too.
    for (const Section& section : image->sections()) {
      if (!section.name.ends_with("debug_info.dwo")) continue;
      parts.info = image->Contents(section);
      if (std::unique_ptr<SplitUnit> unit = SplitUnit::Open(skeleton, parts)) {
        dwo_images_.push_back(std::move(image));
        return unit;
      }
    }
    return nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

std::unique_ptr<SplitUnit> SplitFiles::Open(const Skeleton& skeleton, const std::string& path) {
  namespace fs = std::filesystem;
  if (!std::exchange(searched_, true)) Search();
  for (const DwarfPackage& package : packages_) {
    const std::optional<DwarfSections> parts = package.PartsOf(skeleton.id);
    if (auto unit = parts ? SplitUnit::Open(skeleton, *parts) : nullptr) return unit;
  }
  std::string refused;
  const auto try_file = [&](const FileDescriptor& file, const std::string& place) {
    if (file && refused.empty()) refused = place;
    return file ? OpenDwo(skeleton, file, place) : nullptr;
  };
  const fs::path folder = fs::path(owners_.front()).parent_path();
  const fs::path name = fs::path(path).filename();
  for (const fs::path& place : {folder / path, folder / name}) {
    if (auto unit = try_file(OpenFile(place, paths_), place)) return unit;
  }
  for (auto [entry, end] = dwo_paths_by_name_.equal_range(name); entry != end; ++entry) {
    if (auto unit = try_file(OpenRegularFile(entry->second), entry->second)) return unit;
  }
  if (!refused.empty()) Fail("the split DWARF file {} is damaged, or of another build", refused);
  if (!package_problem_.empty()) Fail("{}", package_problem_);
  Fail("the split DWARF file {} is missing; give its folder, or that of a .dwp, with --symbols",
       path);
}

}  // namespace cairn
