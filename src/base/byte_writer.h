#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/byte_reader.h"

namespace cairn {

// Writes what ByteReader reads.
class ByteWriter {
 public:
  Bytes bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }

  template <typename T>
  ByteWriter& Write(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    return Append({reinterpret_cast<const uint8_t*>(&value), sizeof value});
  }

  ByteWriter& Append(Bytes more);
  ByteWriter& Uleb(uint64_t value);
  ByteWriter& Sleb(int64_t value);

 private:
  std::vector<uint8_t> bytes_;
};

}  // namespace cairn
