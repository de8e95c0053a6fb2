#include "profile/file/column_codec.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "base/error.h"
#include "profile/file/compression.h"
#include "profile/file/deltas.h"

namespace cairn {
namespace {

// Events are most of the work, and their times are noise that a higher level cannot shrink.
constexpr int kColumnLevel = 1;
// Every encoding is tried again after this many times the rows of the last trial.
constexpr size_t kTrialsApart = 16;
constexpr size_t kLongestDelta = 10;
constexpr uint8_t kCompressedBit = 0x80;

struct Encoded {
  Encoding encoding = Encoding::kUniform;
  uint8_t planes = 0;
  bool compressed = false;
  std::vector<uint8_t> bytes;

  // Planes are several times quicker to read, which is worth a twentieth of the size.
  size_t cost() const { return bytes.size() + (planes == 0 ? bytes.size() / 20 : 0); }
};

void SplitIntoPlanes(std::span<const uint64_t> numbers, Encoded& encoded) {
  uint64_t bits = 1;
  for (const uint64_t number : numbers) bits |= number;
  encoded.planes = (std::bit_width(bits) + 7) / 8;
  encoded.bytes.resize(encoded.planes * numbers.size());
  uint8_t* next = encoded.bytes.data();
  for (int plane = 0, planes = encoded.planes; plane < planes; ++plane) {
    for (const uint64_t number : numbers) *next++ = static_cast<uint8_t>(number >> 8 * plane);
  }
}

Encoded EncodeAs(Encoding encoding, std::span<const uint64_t> offsets) {
  Encoded encoded{encoding};
  if (encoding == Encoding::kPlanes) {
    SplitIntoPlanes(offsets, encoded);
  } else if (encoding == Encoding::kDeltaPlanes) {
    std::vector<uint64_t> deltas(offsets.size());
    for (size_t row = 0; row < offsets.size(); ++row) {
      const uint64_t delta = offsets[row] - (row > 0 ? offsets[row - 1] : 0);
      deltas[row] = delta << 1 ^ -(delta >> 63);
    }
    SplitIntoPlanes(deltas, encoded);
  } else {
    ByteWriter out;
    WriteDeltas(0, offsets.size(), out, [&](size_t row) { return offsets[row]; });
    encoded.bytes.assign(out.bytes().begin(), out.bytes().end());
  }
  std::vector<uint8_t> frame =
      Compress(encoded.bytes, kColumnLevel, encoded.planes > 0 ? offsets.size() : SIZE_MAX);
  encoded.compressed = frame.size() < encoded.bytes.size();
  if (encoded.compressed) encoded.bytes = std::move(frame);
  return encoded;
}

// Calls take(row, number) for each row. The number of planes is a constant, so the loop unrolls.
template <int Planes = 8>
void JoinPlanes(Bytes bytes, size_t rows, auto take) {
  if constexpr (Planes > 1) {
    if (bytes.size() < Planes * rows) return JoinPlanes<Planes - 1>(bytes, rows, take);
  }
  for (size_t row = 0; row < rows; ++row) {
    uint64_t number = 0;
#pragma GCC unroll 8
    for (int plane = 0; plane < Planes; ++plane) {
      number |= uint64_t{bytes[plane * rows + row]} << 8 * plane;
    }
    take(row, number);
  }
}

}  // namespace

void StoredColumn::Write(ByteWriter& out) const {
  out.Sleb(static_cast<int64_t>(least)).Uleb(range);
  if (range == 0) return;
  const uint8_t form =
      static_cast<uint8_t>(encoding) | planes << 3 | (compressed ? kCompressedBit : 0);
  out.Write(form).Uleb(bytes).Write(checksum);
}

StoredColumn StoredColumn::Read(ByteReader& in) {
  StoredColumn column{static_cast<uint64_t>(in.Sleb()), in.Uleb()};
  if (column.range == 0) return column;
  const auto form = in.Read<uint8_t>();
  column.encoding = static_cast<Encoding>(form & 7);
  column.planes = form >> 3 & 15;
  column.compressed = (form & kCompressedBit) != 0;
  column.bytes = std::min<uint64_t>(in.Uleb(), UINT32_MAX);
  column.checksum = in.Read<uint32_t>();
  const bool has_planes =
      column.encoding == Encoding::kPlanes || column.encoding == Encoding::kDeltaPlanes;
  if (has_planes ? column.planes < 1 || column.planes > 8 : column.encoding != Encoding::kDeltas) {
    in.Reject("a column has an encoding that this Cairn does not know");
  }
  return column;
}

StoredColumn ColumnEncoder::Encode(std::span<const uint64_t> offsets, uint64_t least,
                                   uint64_t range, ByteWriter& out) {
  if (range == 0) return {least};
  Encoded encoded;
  if ((rows_since_trial_ += offsets.size()) > kTrialsApart * rows_in_trial_) {
    encoded = EncodeAs(Encoding::kPlanes, offsets);
    for (const Encoding other : {Encoding::kDeltaPlanes, Encoding::kDeltas}) {
      Encoded tried = EncodeAs(other, offsets);
      if (tried.cost() < encoded.cost()) encoded = std::move(tried);
    }
    best_ = encoded.encoding;
    rows_since_trial_ = 0;
    rows_in_trial_ = offsets.size();
  } else {
    encoded = EncodeAs(best_, offsets);
  }
  out.Append(encoded.bytes);
  return {least,
          range,
          encoded.encoding,
          encoded.planes,
          encoded.compressed,
          static_cast<uint32_t>(encoded.bytes.size()),
          Checksum(encoded.bytes)};
}

template <typename T>
[[gnu::flatten]] void DecodeColumn(const StoredColumn& stored, Bytes bytes, size_t rows,
                                   Column<T>& column) {
  if (stored.range == 0) return column.Fill(rows, static_cast<T>(stored.least));
  const bool has_planes = stored.encoding != Encoding::kDeltas;
  const size_t room = rows * (has_planes ? stored.planes : kLongestDelta);
  if (stored.compressed) {
    thread_local std::vector<uint8_t> raw;
    if (raw.size() < room) raw.resize(room);
    bytes = Decompress(bytes, std::span(raw).first(room));
  }
  if (has_planes && bytes.size() != room) Fail("a column has the wrong size");

  T* const values = column.Overwrite(rows).data();
  const uint64_t least = stored.least;
  uint64_t greatest = 0;
  const auto take = [&](size_t row, uint64_t offset) {
    greatest = std::max(greatest, offset);
    values[row] = static_cast<T>(least + offset);
  };
  if (stored.encoding == Encoding::kPlanes) {
    JoinPlanes(bytes, rows, take);
  } else if (has_planes) {
    uint64_t offset = 0;
    JoinPlanes(bytes, rows,
               [&](size_t row, uint64_t delta) { take(row, offset += delta >> 1 ^ -(delta & 1)); });
  } else {
    ByteReader in(bytes, "a column");
    ReadDeltas(in, rows, take);
  }
  if (greatest > stored.range) Fail("a column has a value outside its bounds");
}

template void DecodeColumn(const StoredColumn&, Bytes, size_t, Column<uint32_t>&);
template void DecodeColumn(const StoredColumn&, Bytes, size_t, Column<uint64_t>&);
template void DecodeColumn(const StoredColumn&, Bytes, size_t, Column<int64_t>&);

}  // namespace cairn
