#include "symbols/dwarf/split_unit.h"

#include <dwarf.h>

#include "base/error.h"

namespace cairn {

std::unique_ptr<SplitUnit> SplitUnit::Open(const Skeleton& skeleton, DwarfSections parts) {
  // The unit's addresses are indexes into its own stretch of the binary's table.
  const Bytes addresses = skeleton.sections->addr;
  const uint64_t start =
      NumberOf(skeleton.root, DW_AT_addr_base) + NumberOf(skeleton.root, DW_AT_GNU_addr_base);
  parts.addr = addresses.subspan(std::min(start, addresses.size()));
  if (parts.info.empty() || parts.big_endian) return nullptr;
  try {
    std::unique_ptr<SplitUnit> unit(new SplitUnit(skeleton, parts));
    return unit->root_.addr != nullptr ? std::move(unit) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

SplitUnit::SplitUnit(const Skeleton& skeleton, const DwarfSections& parts)
    : skeleton_(skeleton), file_(parts) {
  dwarf_lowpc(&skeleton_.root, &base_.value);
  Dwarf_Die root;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(file_.get(), unit, &unit, &version_, nullptr, &root, nullptr) == 0;) {
    uint64_t id = 0;
    dwarf_cu_info(unit, nullptr, nullptr, nullptr, nullptr, &id, &address_size_, &offset_size_);
    if (id != skeleton.id || dwarf_tag(&root) != DW_TAG_compile_unit) continue;
    root_ = root;
    return;
  }
}

uint64_t SplitUnit::ReadSized(ByteReader& in, uint8_t size) const {
  return size == sizeof(uint32_t) ? in.Read<uint32_t>() : in.Read<uint64_t>();
}

ModuleAddress SplitUnit::AddressAt(uint64_t index) const {
  ByteReader in(file_.sections().addr, ".debug_addr");
  in.Seek(index * address_size_);
  return ModuleAddress(ReadSized(in, address_size_));
}

// DWARF 4 keeps these in the binary. A pair that starts with all ones sets the base.
std::vector<ModuleRange> SplitUnit::ReadPairs(uint64_t offset) const {
  ByteReader in(skeleton_.sections->ranges, ".debug_ranges");
  in.Seek(NumberOf(skeleton_.root, DW_AT_GNU_ranges_base) + offset);
  std::vector<ModuleRange> ranges;
  for (ModuleAddress base = base_;;) {
    const uint64_t start = ReadSized(in, address_size_);
    const uint64_t end = ReadSized(in, address_size_);
    if (start == 0 && end == 0) return ranges;
    if (start == (address_size_ == sizeof(uint32_t) ? UINT32_MAX : UINT64_MAX)) {
      base = ModuleAddress(end);
    } else {
      ranges.push_back({base + start, base + end});
    }
  }
}

std::vector<ModuleRange> SplitUnit::ReadRangeList(Bytes lists, uint64_t offset) const {
  ByteReader in(lists, ".debug_rnglists");
  in.Seek(offset);
  std::vector<ModuleRange> ranges;
  for (ModuleAddress base = base_;;) {
    const auto kind = in.Read<uint8_t>();
    if (kind == DW_RLE_end_of_list) return ranges;
    if (kind > DW_RLE_start_length) in.Reject("an entry is of an unknown kind");
    const auto read_address = [&] {
      if (kind == DW_RLE_offset_pair) return base + in.Uleb();
      const bool is_index = kind < DW_RLE_offset_pair;
      return is_index ? AddressAt(in.Uleb()) : ModuleAddress(ReadSized(in, address_size_));
    };
    const ModuleAddress start = read_address();
    if (kind == DW_RLE_base_addressx || kind == DW_RLE_base_address) {
      base = start;
    } else if (kind == DW_RLE_startx_length || kind == DW_RLE_start_length) {
      ranges.push_back({start, start + in.Uleb()});
    } else {
      ranges.push_back({start, read_address()});
    }
  }
}

std::vector<ModuleRange> SplitUnit::RangesOf(Dwarf_Die die) const {
  if (ModuleRange only;
      dwarf_lowpc(&die, &only.start.value) == 0 && dwarf_highpc(&die, &only.end.value) == 0) {
    return {only};
  }
  Dwarf_Attribute attribute;
  if (dwarf_attr(&die, DW_AT_ranges, &attribute) == nullptr) return {};
  try {
    const DwarfSections& own = file_.sections();
    ByteReader value(own.info, ".debug_info.dwo");
    value.Seek(attribute.valp - own.info.data());
    if (version_ < 5) return ReadPairs(ReadSized(value, offset_size_));
    if (attribute.form != DW_FORM_rnglistx) {
      // GCC before 11 left the lists in the binary.
      const Bytes lists = own.rnglists.empty() ? skeleton_.sections->rnglists : own.rnglists;
      return ReadRangeList(lists, ReadSized(value, offset_size_));
    }
    // The header is followed by the offset of each list, from the end of the header.
    const uint64_t header_bytes = offset_size_ == sizeof(uint32_t) ? 12 : 20;
    ByteReader offsets(own.rnglists, ".debug_rnglists.dwo");
    offsets.Seek(header_bytes + value.Uleb() * offset_size_);
    return ReadRangeList(own.rnglists, header_bytes + ReadSized(offsets, offset_size_));
  } catch (const Error&) {
    return {};
  }
}

}  // namespace cairn
