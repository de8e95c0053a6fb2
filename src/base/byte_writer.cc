#include "base/byte_writer.h"

namespace cairn {

ByteWriter& ByteWriter::Append(Bytes more) {
  bytes_.insert(bytes_.end(), more.begin(), more.end());
  return *this;
}

ByteWriter& ByteWriter::Uleb(uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<uint8_t>(value | 0x80));
  bytes_.push_back(static_cast<uint8_t>(value));
  return *this;
}

ByteWriter& ByteWriter::Sleb(int64_t value) {
  for (; value < -64 || value > 63; value >>= 7) {
    bytes_.push_back(static_cast<uint8_t>(value | 0x80));
  }
  bytes_.push_back(static_cast<uint8_t>(value & 0x7f));
  return *this;
}

}  // namespace cairn
