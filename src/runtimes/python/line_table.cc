#include "runtimes/python/line_table.h"

#include <algorithm>

namespace cairn::python {
namespace {

// Pairs of steps, for the offset and then the line.
int64_t LineBefore310(const LineTable& table, int64_t offset) {
  int64_t line = table.first_line;
  for (Bytes rest = table.bytes; rest.size() >= 2; rest = rest.subspan(2)) {
    if ((offset -= rest[0]) < 0) return line;
    line += static_cast<int8_t>(rest[1]);
  }
  return table.is_cut ? 0 : line;
}

// Pairs of the length of a run of instructions, and the step to its line.
int64_t LineIn310(const LineTable& table, int64_t offset) {
  constexpr int8_t kNoLine = -128;
  int64_t line = table.first_line;
  for (Bytes rest = table.bytes; rest.size() >= 2; rest = rest.subspan(2)) {
    const auto step = static_cast<int8_t>(rest[1]);
    line += step != kNoLine ? step : 0;
    if ((offset -= rest[0]) < 0) return step != kNoLine ? line : 0;
  }
  return 0;
}

// Six bits to a byte, the lowest first. The lowest bit of all is the sign.
int64_t SignedNumber(Bytes bytes) {
  constexpr size_t kMostBytes = 6;
  int64_t number = 0;
  for (size_t i = 0; i < std::min(bytes.size(), kMostBytes); ++i) {
    number |= int64_t{bytes[i] & 0x3f} << (6 * i);
    if ((bytes[i] & 0x40) == 0) break;
  }
  return (number & 1) != 0 ? -(number >> 1) : number >> 1;
}

// Only an entry's first byte has its top bit set. It holds a form, and a count of instructions.
int64_t LineFrom311(const LineTable& table, int64_t offset) {
  enum : uint8_t { kSameLine = 10, kTwoLinesOn = 12, kNoLine = 15 };
  int64_t line = table.first_line;
  for (size_t at = 0; at < table.bytes.size(); ++at) {
    const uint8_t first = table.bytes[at];
    if ((first & 0x80) == 0) continue;
    const uint8_t form = first >> 3 & 0xf;
    if (form > kSameLine && form <= kTwoLinesOn) line += form - kSameLine;
    if (form > kTwoLinesOn && form != kNoLine) line += SignedNumber(table.bytes.subspan(at + 1));
    offset -= int64_t{2} * ((first & 7) + 1);
    const bool may_be_cut = table.is_cut && table.bytes.size() - at < 8;
    if (offset < 0) return form != kNoLine && !may_be_cut ? line : 0;
  }
  return 0;
}

}  // namespace

uint32_t LineTable::LineAt(int32_t offset) const {
  int64_t line = first_line;
  if (offset >= 0) {
    line = (minor < 10 ? LineBefore310 : minor == 10 ? LineIn310 : LineFrom311)(*this, offset);
  }
  return line > 0 && line <= INT32_MAX ? line : 0;
}

}  // namespace cairn::python
