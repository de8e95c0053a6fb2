#pragma once

#include <array>

#include "analysis/query/selection.h"
#include "analysis/stacks/call_paths.h"

namespace cairn {

struct HeapAmount {
  uint64_t bytes = 0;
  uint64_t count = 0;

  HeapAmount& operator+=(const HeapAmount& more);
};

// The ways to sum allocations, for a range of time.
enum class HeapMeasure : uint8_t {
  kOutstanding,  // Not released by its end.
  kPeak,         // Live at its peak.
  kAllocated,
  kShortLived,
  // Allocated inside it or before it, and freed inside it or not.
  kAifi,
  kAifo,
  kAofi,
  kAofo,
};
inline constexpr size_t kHeapMeasures = 8;

struct HeapTotals {
  std::array<HeapAmount, kHeapMeasures> amounts;

  HeapAmount& operator[](HeapMeasure measure) { return amounts[static_cast<size_t>(measure)]; }
  const HeapAmount& operator[](HeapMeasure measure) const {
    return amounts[static_cast<size_t>(measure)];
  }
  HeapTotals& operator+=(const HeapTotals& more);
};

struct HeapOptions {
  std::vector<std::string> heaps;       // By name; all if empty.
  std::vector<std::string> allocators;  // See HeapBlame.
  Nanoseconds short_lived = kMillisecond;
};

// Who allocated, held and released memory in the selected range. The profile must outlive it.
struct HeapReport {
  struct Heap {
    StringId name = 0;
    HeapTotals totals;
  };
  struct Stack {
    StringId heap = 0;
    PathId path = 0;
    PathId blamed = 0;  // The path as far as the first caller outside the allocator.
    HeapTotals totals;
  };
  // The stacks of one heap that blame one function.
  struct Function {
    StringId heap = 0;
    SymbolId symbol = 0;
    HeapTotals totals;
    std::vector<uint32_t> stacks;
  };

  CallPaths paths;
  Nanoseconds peak_time = 0;
  HeapTotals totals;
  std::vector<Heap> heaps;
  std::vector<Function> functions;
  std::vector<Stack> stacks;

  // Throws an Error if the profile has no heap events, or no such heap.
  HeapReport(const Profile& profile, const Selection& selection, const HeapOptions& options);
};

}  // namespace cairn
