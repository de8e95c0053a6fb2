#pragma once

#include <algorithm>

#include "analysis/view.h"
#include "profile/waits.h"

namespace cairn {

// Whether the view weighs stretches of time that start at their event, or later.
inline bool WeighsWaits(const View& view) {
  const std::string& name = view.weight().name();
  return view.table().kind.name == waits::kEvent &&
         (name == waits::kWaitField || name == waits::kReadyField);
}

// As View::ForEachEvent, but a wait weighs as much of it as lies in the range, wherever it began,
// and is left out if none does.
void ForEachClippedEvent(const View& view, auto visit) {
  if (!WeighsWaits(view)) return view.ForEachEvent(visit);
  const EventTable& table = view.table();
  const EventFilter& filter = view.filter();
  const Column<int64_t>* before =
      view.weight().name() == waits::kReadyField ? table.FindValues(waits::kWaitField) : nullptr;
  for (size_t row = 0, end = table.LowerBound(filter.to()); row < end; ++row) {
    if (!filter.HasThread(table.threads[row]) || !filter.HasStack(table.stacks[row])) continue;
    const Nanoseconds start =
        table.times[row] + (before != nullptr ? std::max<int64_t>((*before)[row], 0) : 0);
    const Nanoseconds from = std::max(start, filter.from());
    const Nanoseconds to = std::min(start + view.weight().Of(row), filter.to());
    if (from < to) visit(row, to - from);
  }
}

}  // namespace cairn
