#pragma once

#include <array>

#include "analysis/heap/allocations.h"
#include "analysis/heap/heap_trend.h"
#include "analysis/query/selection.h"
#include "analysis/stacks/call_paths.h"

namespace cairn {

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
    SymbolId symbol = 0;  // That caller.
  };
  // The stacks of one heap that blame one function.
  struct Function {
    StringId heap = 0;
    SymbolId symbol = 0;
    HeapTotals totals;
  };
  // Those of one call in that function.
  struct Site {
    StringId heap = 0;
    SymbolId symbol = 0;
    Line line;
    std::string place;  // "file:line", or else "module+0xADDRESS".
    HeapTotals totals;
    double growth = 0;          // In bytes a second. Zero unless it keeps growing.
    std::vector<Stack> stacks;  // One for each path of callers.
  };

  CallPaths paths;
  Nanoseconds peak_time = 0;
  TrendTimes active;  // From the range's first allocation to its last.
  HeapTotals totals;
  std::vector<Heap> heaps;
  std::vector<Function> functions;
  std::vector<Site> sites;
  std::vector<Stack> stacks;

  // Throws an Error if the profile has no heap events, or no such heap.
  HeapReport(const Profile& profile, const Selection& selection, const HeapOptions& options);

  // The indexes of the sites that keep growing, the fastest first.
  std::vector<uint32_t> Growing() const;
};

// A server that is idle before or after its load leaks only in between, so that a trend of the
// whole time says little.
struct BusyGrowth {
  TrendTimes times;
  size_t sites = 0;
};

// Absent unless more sites grow while most allocations are made than do in the whole report.
std::optional<BusyGrowth> FindBusyGrowth(const HeapReport& whole, Selection selection,
                                         const HeapOptions& options);

}  // namespace cairn
