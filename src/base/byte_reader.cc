#include "base/byte_reader.h"

#include "base/error.h"

namespace cairn {

ByteReader ByteReader::Slice(uint64_t count) {
  ByteReader slice = *this;
  Take(count);
  slice.bytes_ = bytes_.first(offset_);
  return slice;
}

void ByteReader::Seek(uint64_t offset) {
  if (offset > bytes_.size()) Reject("a reference points past the end");
  offset_ = offset;
}

uint64_t ByteReader::Leb(bool is_signed) {
  // Assemblers pad numbers with empty groups, so more than ten bytes can be valid.
  constexpr unsigned kMaxBits = 16 * 7;
  uint64_t value = 0;
  for (unsigned shift = 0; shift < kMaxBits; shift += 7) {
    const auto byte = Read<uint8_t>();
    if (shift < 64) value |= uint64_t{byte & 0x7fU} << shift;
    if ((byte & 0x80) != 0) continue;
    if (is_signed && (byte & 0x40) != 0 && shift + 7 < 64) value |= ~uint64_t{0} << (shift + 7);
    return value;
  }
  Reject("a number is too long");
}

std::string_view ByteReader::CString() {
  const std::string_view rest = AsText(bytes_.subspan(offset_));
  const size_t length = rest.find('\0');
  if (length == std::string_view::npos) Reject("a string has no end");
  offset_ += length + 1;
  return rest.substr(0, length);
}

void ByteReader::Reject(std::string_view problem) const {
  Fail("{}: {} at offset {:#x}", what_, problem, offset_);
}

}  // namespace cairn
