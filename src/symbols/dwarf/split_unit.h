#pragma once

#include <memory>
#include <vector>

#include "symbols/dwarf/dwarf_file.h"

namespace cairn {

// What -gsplit-dwarf leaves of a unit in the binary: its addresses and lines, and where the rest
// is.
struct Skeleton {
  Dwarf_Die root;
  uint64_t id = 0;  // The split unit has the same.
  const DwarfSections* sections = nullptr;
};

// The entries of a unit that are in a .dwo file or a package. libdw joins the two halves only if
// it opens a .dwo file itself, so that is done here.
class SplitUnit {
 public:
  // Null if `parts` do not hold the skeleton's other half. All bytes must outlive the result.
  static std::unique_ptr<SplitUnit> Open(const Skeleton& skeleton, DwarfSections parts);

  Dwarf_Die root() const { return root_; }
  // Where the code of one of its entries lies. Damaged lists give nothing.
  std::vector<ModuleRange> RangesOf(Dwarf_Die die) const;

 private:
  SplitUnit(const Skeleton& skeleton, const DwarfSections& parts);

  uint64_t ReadSized(ByteReader& in, uint8_t size) const;
  ModuleAddress AddressAt(uint64_t index) const;
  std::vector<ModuleRange> ReadPairs(uint64_t offset) const;
  std::vector<ModuleRange> ReadRangeList(Bytes lists, uint64_t offset) const;

  Skeleton skeleton_;
  DwarfFile file_;
  Dwarf_Die root_{};
  ModuleAddress base_;
  Dwarf_Half version_ = 0;
  uint8_t address_size_ = 0;
  uint8_t offset_size_ = 0;
};

}  // namespace cairn
