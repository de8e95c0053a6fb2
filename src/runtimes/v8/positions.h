// V8's tables that lead from an offset in code to a place in a script.
#pragma once

#include <vector>

#include "base/byte_reader.h"

namespace cairn::v8 {

struct Position {
  explicit Position(uint64_t packed);

  int32_t character;  // In the script. Negative if it is not known.
  int32_t inlining;   // Negative in the function's own code.
};

class PositionTable {
 public:
  PositionTable() = default;
  // Throws an Error if it is damaged.
  explicit PositionTable(Bytes encoded);

  // That of the last row at or before the offset.
  Position At(int64_t offset) const;
  size_t size() const { return rows_.size(); }

 private:
  std::vector<std::pair<int32_t, uint64_t>> rows_;
};

}  // namespace cairn::v8
