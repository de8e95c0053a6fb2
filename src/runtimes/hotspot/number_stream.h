#pragma once

#include "base/byte_reader.h"

namespace cairn::hotspot {

// Reads the compressed numbers of HotSpot's tables. Each has up to five bytes, and goes on for as
// long as they are 192 or more.
class NumberStream {
 public:
  // From 20, no number has a zero byte.
  NumberStream(Bytes bytes, uint32_t version)
      : in_(bytes, "a table of the JVM's"), least_byte_(version >= 20 ? 1 : 0) {}

  uint8_t Byte() { return in_.Read<uint8_t>(); }
  uint32_t Unsigned() {
    constexpr int kMostBytes = 5;
    constexpr uint32_t kLeastThatGoesOn = 192;
    uint32_t sum = 0;
    for (int index = 0; index < kMostBytes; ++index) {
      const uint32_t byte = Byte();
      sum += (byte - least_byte_) << 6 * index;
      if (byte < kLeastThatGoesOn) break;
    }
    return sum;
  }
  // In two's complement.
  uint32_t Signed() {
    const uint32_t folded = Unsigned();
    return folded >> 1 ^ -(folded & 1);
  }

 private:
  ByteReader in_;
  uint32_t least_byte_;
};

}  // namespace cairn::hotspot
