#include "symbols/dwarf/package.h"

#include "base/error.h"

namespace cairn {
namespace {

// Version 2 is GNU's, for DWARF 4. The numbers are in section 7.3.5.3 of DWARF 5.
Bytes DwarfSections::* SectionOfColumn(uint32_t number, uint32_t version) {
  switch (number) {
    case 1: return &DwarfSections::info;
    case 3: return &DwarfSections::abbrev;
    case 4: return &DwarfSections::line;
    case 6: return &DwarfSections::str_offsets;
    case 8: return version == 5 ? &DwarfSections::rnglists : nullptr;
    default: return nullptr;
  }
}

uint32_t CellOf(Bytes table, size_t index) {
  return ByteReader(table.subspan(index * sizeof(uint32_t)), "a package's index").Read<uint32_t>();
}

}  // namespace

DwarfPackage::DwarfPackage(std::unique_ptr<ElfImage> image)
    : image_(std::move(image)), whole_(DwarfSections::Of(*image_, ".dwo")) {
  constexpr uint32_t kMaxColumns = 16;
  const Section* index = image_->FindSection(".debug_cu_index");
  if (index == nullptr) Fail("it has no index of units");
  ByteReader in(image_->Contents(*index), "its index");
  const auto [version, columns, rows, slots] = in.Read<std::array<uint32_t, 4>>();
  if (version != 2 && version != 5) Fail("its index has the unknown version {}", version);
  if (columns > kMaxColumns) in.Reject("there are too many columns");
  ByteReader ids = in.Slice(slots * sizeof(uint64_t));
  while (!ids.done()) {
    const auto id = ids.Read<uint64_t>();
    // Rows count from one; zero marks a free slot.
    if (const auto row = in.Read<uint32_t>(); row > 0 && row <= rows) rows_[id] = row - 1;
  }
  while (columns_.size() < columns)
    columns_.push_back(SectionOfColumn(in.Read<uint32_t>(), version));
  offsets_ = in.Take(sizeof(uint32_t) * rows * columns);
  sizes_ = in.Take(offsets_.size());
}

std::optional<DwarfSections> DwarfPackage::PartsOf(uint64_t id) const {
  const auto row = rows_.find(id);
  if (row == rows_.end()) return std::nullopt;
  DwarfSections parts{.str = whole_.str, .big_endian = whole_.big_endian};
  for (size_t column = 0; column < columns_.size(); ++column) {
    if (columns_[column] == nullptr) continue;
    const Bytes all = whole_.*columns_[column];
    const size_t cell = row->second * columns_.size() + column;
    const size_t offset = CellOf(offsets_, cell);
    const size_t size = CellOf(sizes_, cell);
    if (offset + size > all.size()) return std::nullopt;
    parts.*columns_[column] = all.subspan(offset, size);
  }
  return parts;
}

}  // namespace cairn
