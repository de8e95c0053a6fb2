#pragma once

#include "base/clock.h"

namespace cairn {

// Turns the shim's ticks into CLOCK_MONOTONIC. Reading the cycle counter costs the traced program
// far less than asking for the time would.
class TickClock {
 public:
  explicit TickClock(bool uses_cycle_counter);

  // Reads both clocks, and returns the ticks. Times are exact near the latest reading.
  uint64_t Read();
  Nanoseconds TimeOf(uint64_t ticks) const {
    const auto since = static_cast<double>(static_cast<int64_t>(ticks - latest_.ticks));
    return latest_.time + static_cast<int64_t>(since * nanoseconds_in_tick_);
  }

 private:
  struct Reading {
    uint64_t ticks = 0;
    Nanoseconds time = 0;
  };

  bool uses_cycle_counter_;
  Reading first_;
  Reading latest_;
  double nanoseconds_in_tick_ = 1;
};

}  // namespace cairn
