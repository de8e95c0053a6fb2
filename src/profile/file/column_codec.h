#pragma once

#include <span>

#include "base/byte_reader.h"
#include "base/byte_writer.h"
#include "profile/column.h"

namespace cairn {

// The numbers are stored in recordings. Planes hold the lowest byte of every row, then the next
// byte of every row, and so on: they compress well, and are read without a branch.
enum class Encoding : uint8_t {
  kUniform = 0,      // Nothing is stored.
  kPlanes = 1,       // Of each value less the least.
  kDeltaPlanes = 2,  // Of the differences of those, with the sign moved to the lowest bit.
  kDeltas = 3,       // The same differences, in signed LEB128.
};

// How one column of a block is stored. Its values lie from `least` to `least + range`, modulo 2^64.
struct StoredColumn {
  uint64_t least = 0;
  uint64_t range = 0;
  Encoding encoding = Encoding::kUniform;
  uint8_t planes = 0;
  bool compressed = false;
  uint32_t bytes = 0;
  uint32_t checksum = 0;

  void Write(ByteWriter& out) const;
  static StoredColumn Read(ByteReader& in);
};

// Encodes one column of successive blocks, in whichever way has lately made it smallest.
class ColumnEncoder {
 public:
  // The values are less `least` already, and none is above `range`.
  StoredColumn Encode(std::span<const uint64_t> offsets, uint64_t least, uint64_t range,
                      ByteWriter& out);

 private:
  Encoding best_ = Encoding::kUniform;
  size_t rows_since_trial_ = 0;
  size_t rows_in_trial_ = 0;
};

// Throws an Error unless the bytes give this many rows, all within the column's range.
template <typename T>
void DecodeColumn(const StoredColumn& stored, Bytes bytes, size_t rows, Column<T>& column);

}  // namespace cairn
