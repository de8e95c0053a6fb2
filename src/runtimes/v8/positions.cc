#include "runtimes/v8/positions.h"

#include <algorithm>

namespace cairn::v8 {

// The low bit stands for a place in V8's own sources. Both numbers are kept one higher.
Position::Position(uint64_t packed)
    : character(packed % 2 != 0 ? -1 : static_cast<int32_t>(packed >> 1 & 0x3fffffff) - 1),
      inlining(static_cast<int32_t>(packed >> 31 & 0xffff) - 1) {}

PositionTable::PositionTable(Bytes encoded) {
  ByteReader in(encoded, "a table of positions");
  const auto difference = [&] {
    const uint64_t folded = in.Uleb();
    return folded >> 1 ^ -(folded & 1);
  };
  // A function's entry comes before its first bytecode.
  uint64_t offset = -1;
  uint64_t position = 0;
  while (!in.done()) {
    // The sign only says whether a statement starts there.
    const uint64_t step = difference();
    offset += static_cast<int64_t>(step) < 0 ? ~step : step;
    position += difference();
    rows_.emplace_back(offset, position);
  }
}

Position PositionTable::At(int64_t offset) const {
  const auto next = std::ranges::upper_bound(rows_, offset, {},
                                             [](const auto& row) { return int64_t{row.first}; });
  return Position(next != rows_.begin() ? next[-1].second : 0);
}

}  // namespace cairn::v8
