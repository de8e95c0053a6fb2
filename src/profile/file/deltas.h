#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "base/byte_reader.h"
#include "base/byte_writer.h"

// Numbers as their differences from the one before, in signed LEB128. Much of a file is written so,
// which is why these are quicker than ByteWriter::Sleb and ByteReader::Sleb.
namespace cairn {

void WriteDeltas(size_t first, size_t end, ByteWriter& out, auto value_at) {
  constexpr size_t kRowsInBatch = 1024;
  constexpr size_t kLongestNumber = 10;
  std::array<uint8_t, kRowsInBatch * kLongestNumber> batch;
  uint64_t previous = 0;
  for (size_t row = first; row < end;) {
    size_t size = 0;
    for (const size_t stop = std::min(end, row + kRowsInBatch); row < stop; ++row) {
      const uint64_t value = value_at(row);
      auto rest = static_cast<int64_t>(value - std::exchange(previous, value));
      for (; rest < -64 || rest > 63; rest >>= 7) batch[size++] = static_cast<uint8_t>(rest | 0x80);
      batch[size++] = static_cast<uint8_t>(rest & 0x7f);
    }
    out.Append(Bytes(batch).first(size));
  }
}

// Reads a number of up to four bytes without a loop, since the processor cannot predict how long
// each is. Absent for a longer one, and near the end.
inline std::optional<int64_t> TakeShortSleb(Bytes bytes, size_t& at) {
  uint32_t word = 0;
  if (bytes.size() - at < sizeof word) return std::nullopt;
  std::memcpy(&word, &bytes[at], sizeof word);
  if ((word & 0xc0) == 0) return bytes[at++];
  const uint32_t last_bytes = ~word & 0x80808080;
  if (last_bytes == 0) return std::nullopt;
  const int length = std::countr_zero(last_bytes) / 8 + 1;
  at += length;
  const uint32_t bits =
      (word & 0x7f) | (word >> 1 & 0x7f << 7) | (word >> 2 & 0x7f << 14) | (word >> 3 & 0x7f << 21);
  const int unused = 32 - 7 * length;
  return static_cast<int32_t>(bits << unused) >> unused;
}

// Calls take(row, value) for each row.
void ReadDeltas(ByteReader& in, size_t rows, auto take) {
  uint64_t value = 0;
  const size_t origin = in.offset();
  const Bytes bytes = ByteReader(in).Take(in.remaining());
  size_t at = 0;
  for (size_t row = 0; row < rows; ++row) {
    std::optional<int64_t> delta = TakeShortSleb(bytes, at);
    if (!delta) {
      in.Seek(origin + at);
      delta = in.Sleb();
      at = in.offset() - origin;
    }
    take(row, value += *delta);
  }
  in.Seek(origin + at);
}

}  // namespace cairn
