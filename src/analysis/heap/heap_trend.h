#pragma once

#include <vector>

#include "analysis/heap/allocations.h"

namespace cairn {

struct TrendTimes {
  Nanoseconds from = 0;
  Nanoseconds to = 0;
};

// The shortest part of a time that has four fifths of its allocations.
TrendTimes BusiestPart(const Allocations& allocations, const TrendTimes& times);

// The live bytes of some allocations at 32 moments, in the last three quarters of a time. The first
// quarter is left to warming up.
class HeapTrend {
 public:
  void Add(const Allocation& allocation, const TrendTimes& times);
  HeapTrend& operator+=(const HeapTrend& more);

  // In bytes a second, if they keep growing, and else zero. A cache that turns over also holds
  // memory from the whole of its last turn, but its least size does not rise.
  double SteadyRate(const TrendTimes& times) const;

 private:
  // By how much each moment differs from the last. It is empty while all are zero, as most are.
  std::vector<int64_t> steps_;
};

}  // namespace cairn
