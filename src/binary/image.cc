#include "binary/image.h"

#include <algorithm>

namespace cairn {
namespace {

Bytes From(const Segment& segment, ModuleAddress address) {
  return segment.bytes.subspan(std::min(address - segment.range.start, segment.bytes.size()));
}

}  // namespace

const Segment* Image::SegmentAt(ModuleAddress address) const {
  for (const Segment& segment : segments_) {
    if (segment.range.Contains(address)) return &segment;
  }
  return nullptr;
}

Bytes Image::BytesAt(ModuleAddress address) const {
  const Segment* segment = SegmentAt(address);
  return segment != nullptr ? From(*segment, address) : Bytes();
}

Bytes Image::CodeAt(ModuleAddress address) const {
  const Segment* segment = SegmentAt(address);
  return segment != nullptr && segment->executable ? From(*segment, address) : Bytes();
}

Bytes Image::CodeBefore(ModuleAddress address, size_t count) const {
  const Segment* segment = SegmentAt(address - 1);
  if (segment == nullptr || !segment->executable) return {};
  const uint64_t end = address - segment->range.start;
  if (end > segment->bytes.size()) return {};
  return segment->bytes.first(end).last(std::min(count, end));
}

ModuleRange Image::CodeExtent() const {
  ModuleRange extent;
  for (const Segment& segment : segments_) {
    if (!segment.executable || segment.range.empty()) continue;
    extent = extent.empty() ? segment.range
                            : ModuleRange{std::min(extent.start, segment.range.start),
                                          std::max(extent.end, segment.range.end)};
  }
  return extent;
}

std::optional<ModuleAddress> Image::AddressOfMapping(FileOffset offset, uint64_t size) const {
  // lld and mold let segments share a page of the file, so executable ones are tried first.
  for (const bool executable : {true, false}) {
    for (const Segment& segment : segments_) {
      const Range<FileOffset> in_file{segment.offset, segment.offset + segment.range.size()};
      if (segment.executable == executable && in_file.Overlaps({offset, offset + size})) {
        return segment.range.start + (offset - segment.offset);
      }
    }
  }
  return std::nullopt;
}

}  // namespace cairn
