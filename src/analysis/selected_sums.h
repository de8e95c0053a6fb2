#pragma once

#include "analysis/block_sums.h"
#include "analysis/view.h"

namespace cairn {

// Sums the view's events into `width` slots: add(row, weight, T*) gets the slot at slot_of(row).
// `blocks` may be shared by views that differ only in their range.
template <typename T>
std::vector<T> SumSelected(const View& view, BlockSums<T>& blocks, size_t width, auto slot_of,
                           auto add) {
  // These weights depend on the range.
  if (view.WeighsWaits() || view.weight().name() == kOutstandingWeight) {
    std::vector<T> sums(width);
    view.ForEachEvent([&](size_t row, uint64_t weight) {
      if (weight != 0) add(row, weight, &sums[slot_of(row)]);
    });
    return sums;
  }
  const EventTable& table = view.table();
  const EventFilter& filter = view.filter();
  const auto add_rows = [&](size_t first, size_t end, T* sums) {
    // Slots are hit at random, so most of the time would go to cache misses.
    constexpr size_t kAhead = 24;
    for (size_t row = first; row < end; ++row) {
      if (row + kAhead < end) __builtin_prefetch(&sums[slot_of(row + kAhead)], 1);
      if (filter.HasThread(table.threads[row]) && filter.HasStack(table.stacks[row])) {
        add(row, view.weight().Of(row), &sums[slot_of(row)]);
      }
    }
  };
  return blocks.Sum(table.LowerBound(filter.from()), table.LowerBound(filter.to()), width,
                    add_rows);
}

}  // namespace cairn
