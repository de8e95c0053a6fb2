#pragma once

#include <algorithm>

#include "formats/firefox/stacks.h"

namespace cairn::firefox {

// The part of the file's clock, in milliseconds, that the recording covers.
struct TimeRange {
  double start = INFINITY;
  double end = -INFINITY;

  bool empty() const { return end < start; }
  void Include(double time) {
    start = std::fmin(start, time);
    end = std::fmax(end, time);
  }
  // A time outside the range counts as its nearest end.
  Nanoseconds SinceStart(double time) const {
    return empty() ? 0 : RoundedValue((std::clamp(time, start, end) - start) * kMillisecond);
  }
};

// A thread of the file, while it is read.
struct ThreadInput {
  Value thread;
  ThreadId id = 0;
  double clock_offset = 0;  // Each process of a Gecko profile has a clock of its own.
  const StringTable& strings;
  StackTable& stacks;
};

}  // namespace cairn::firefox
