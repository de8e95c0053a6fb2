#include "symbols/dwarf_parts.h"

#include <fmt/core.h>
#include <gelf.h>

#include "base/root_folder.h"

namespace cairn {

std::string CheckCompression(const ElfImage& image) {
  constexpr uint32_t kZstd = 2;
  for (const Section& section : image.sections()) {
    GElf_Chdr header;
    if (!section.name.starts_with(".debug_") ||
        gelf_getchdr(elf_getscn(image.elf(), section.index), &header) == nullptr ||
        header.ch_type == ELFCOMPRESS_ZLIB || !image.Contents(section).empty()) {
      continue;
    }
    return fmt::format(
        "{} of {} is compressed with {}, which the installed elfutils cannot read; run objcopy "
        "--decompress-debug-sections, and give the result with --symbols",
        section.name, image.path(), header.ch_type == kZstd ? "zstd" : "an unknown method");
  }
  return "";
}

std::string CheckSplitFile(const std::string& path, const ElfImage& image,
                           const SearchPaths& paths) {
  const FileDescriptor file = path.starts_with('/') ? OpenRegularFile(path) : FileDescriptor();
  if (file && (!paths.root || IsSameFile(file, OpenInRoot(*paths.root, path)))) return "";
  if (const std::string package = image.path() + ".dwp"; OpenFile(package, paths)) {
    return fmt::format("{} is a DWARF package, which is not read; keep {} and the other .dwo files",
                       package, path);
  }
  return fmt::format(
      "the split DWARF file {} is missing; put it there, and name the recording "
      "again with --symbols",
      path);
}

}  // namespace cairn
