#pragma once

#include "base/byte_reader.h"

namespace cairn::python {

// A code object's map from its instructions to their lines. Its form changed in 3.10 and in 3.11.
struct LineTable {
  int minor = 0;
  int32_t first_line = 0;
  Bytes bytes;
  bool is_cut = false;

  // `offset` is in bytes, and negative before the first instruction. Zero if there is no line.
  uint32_t LineAt(int32_t offset) const;
};

}  // namespace cairn::python
