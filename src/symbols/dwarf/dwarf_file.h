#pragma once

#include <absl/functional/function_ref.h>
#include <elfutils/libdw.h>

#include <memory>
#include <string>

#include "binary/elf_image.h"

namespace cairn {

// The sections that names need. The bytes belong to an image.
struct DwarfSections {
  Bytes info, abbrev, str, str_offsets, line, line_str, ranges, rnglists, addr;
  bool big_endian = false;

  // `contents` gets names such as `.debug_info`.
  static DwarfSections From(absl::FunctionRef<Bytes(const std::string&)> contents);
  // Split DWARF has the suffix `.dwo`. Throws an Error if a section does not decompress.
  static DwarfSections Of(const ElfImage& image, std::string_view suffix = "");
};

// Gives libdw these sections and nothing else. Given a whole file, it would unpack sections that
// names do not need, and open paths that an untrusted binary names. The sections can also come
// from what libdw cannot read: a PE file, a DWARF package, or zstd.
class DwarfFile {
 public:
  // Throws an Error with libdw's reason. The bytes must outlive it.
  explicit DwarfFile(const DwarfSections& sections);

  Dwarf* get() const { return dwarf_.get(); }
  const DwarfSections& sections() const { return sections_; }

 private:
  struct Closer {
    void operator()(Elf* elf) const { elf_end(elf); }
    void operator()(Dwarf* dwarf) const { dwarf_end(dwarf); }
  };

  DwarfSections sections_;
  std::string image_;  // libdw takes sections only from an ELF file.
  std::unique_ptr<Elf, Closer> elf_;
  std::unique_ptr<Dwarf, Closer> dwarf_;
};

// An attribute of the entry, or of the declaration that it completes; null if there is none.
const char* TextOf(Dwarf_Die die, unsigned attribute);
// An attribute of the entry itself; zero if there is none.
Dwarf_Word NumberOf(Dwarf_Die die, unsigned attribute);
// A path that the unit names, from the folder in which it was compiled.
std::string FullPath(Dwarf_Die unit, const char* file);

}  // namespace cairn
