// Maglev keeps no table of positions. But at each call and each check, its code can give way to the
// interpreter, and a translation says which functions then go on where.
#pragma once

#include "runtimes/v8/heap.h"

namespace cairn::v8 {

struct ExitPoint {
  struct Frame {
    int32_t literal;  // The index of its function among the code's literals.
    int32_t bytecode;
  };

  uint32_t offset;            // Of the last byte of the call or the jump.
  std::vector<Frame> frames;  // Outermost first.
};

// In the order of their offsets. `data` is the code's for deoptimisation. Throws an Error if
// anything makes no sense.
std::vector<ExitPoint> ReadExitPoints(Heap& heap, const Object& data, uint64_t start, uint64_t end);

}  // namespace cairn::v8
