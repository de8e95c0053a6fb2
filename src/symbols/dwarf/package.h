#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <optional>

#include "symbols/dwarf/dwarf_file.h"

namespace cairn {

// A .dwp file: the sections of many .dwo files one after another, with an index by unit.
class DwarfPackage {
 public:
  // Throws an Error if the image is no package, or is damaged.
  explicit DwarfPackage(std::unique_ptr<ElfImage> image);

  // What the unit's own .dwo file held.
  std::optional<DwarfSections> PartsOf(uint64_t id) const;

 private:
  std::unique_ptr<ElfImage> image_;
  DwarfSections whole_;
  absl::flat_hash_map<uint64_t, uint32_t> rows_;
  std::vector<Bytes DwarfSections::*> columns_;  // Null for a section that names do not need.
  Bytes offsets_;                                // These two are tables of rows and columns.
  Bytes sizes_;
};

}  // namespace cairn
