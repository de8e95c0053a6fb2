#include "analysis/stack_chart.h"

#include <algorithm>

#include "analysis/histogram.h"

namespace cairn {
namespace {

constexpr size_t kIdleColumn = SIZE_MAX;
// A call on both sides of a pause this short is one box. Else preemption would shred the chart.
constexpr size_t kBridgedPercent = 4;

// The usual time from one of a thread's samples to its next, give or take; zero for other events.
Nanoseconds ReachOfSample(const EventTable& table, ThreadId thread) {
  if (table.kind.name != kProfileEvent) return 0;
  constexpr size_t kLookedAt = 1000;
  std::vector<Nanoseconds> gaps;
  std::optional<Nanoseconds> latest;
  for (size_t row = 0; row < table.size() && gaps.size() < kLookedAt; ++row) {
    if (table.threads[row] != thread) continue;
    if (latest) gaps.push_back(table.times[row] - *latest);
    latest = table.times[row];
  }
  std::ranges::sort(gaps);
  return gaps.empty() ? 0 : gaps[gaps.size() / 2] * 3 / 2;
}

// For each column, the last event of the thread that began in it or lasts into it.
std::vector<size_t> RowsOfColumns(const View& view, ThreadId thread, Nanoseconds from,
                                  Nanoseconds to, size_t columns) {
  const EventTable& table = view.table();
  const Histogram grid(from, to, columns);
  const Nanoseconds reach = ReachOfSample(table, thread);
  const bool is_wait = table.kind.name == waits::kEvent;
  const std::array lengths = {is_wait ? table.FindValues(waits::kWaitField) : nullptr,
                              is_wait ? table.FindValues(waits::kReadyField) : nullptr};
  std::vector<size_t> rows(columns, kIdleColumn);
  // From the last event back, so that each column is filled once.
  size_t limit = columns;
  const size_t first = is_wait ? 0 : table.LowerBound(from - std::min(from, reach));
  for (size_t row = table.LowerBound(view.filter().to()); row-- > first && limit > 0;) {
    if (table.threads[row] != thread) continue;
    const Nanoseconds start = table.times[row];
    Nanoseconds end = start + reach;
    for (const Column<int64_t>* length : lengths) {
      end += length != nullptr ? std::max<int64_t>((*length)[row], 0) : 0;
    }
    if (end < from) break;
    const bool shown = view.filter().HasStack(table.stacks[row]) &&
                       (view.weight().name() != kOutstandingWeight || view.weight().Of(row) != 0);
    if (!shown && reach == 0) continue;
    const size_t column = grid.BinOf(std::clamp(start, from, to));
    const size_t last = std::min(limit, grid.BinOf(std::min(end, to)) + 1);
    for (size_t each = column; shown && each < last; ++each) rows[each] = row;
    limit = column;
  }
  return rows;
}

}  // namespace

StackChart::StackChart(const View& view, CallPaths& paths, Nanoseconds from, Nanoseconds to,
                       size_t columns, std::optional<ThreadId> wanted) {
  const EventTable& table = view.table();
  std::vector<uint64_t> weights(view.profile().threads.size());
  view.ForEachEvent([&](size_t row, uint64_t more) { weights[table.threads[row]] += more; });
  for (ThreadId id = 0; id < weights.size(); ++id) {
    if (weights[id] != 0) threads.push_back(id);
  }
  if (threads.empty()) return;
  std::ranges::stable_sort(threads, std::greater(), [&](ThreadId id) { return weights[id]; });
  thread = std::ranges::count(threads, wanted) > 0 ? wanted : threads.front();

  std::vector<size_t> open;  // The boxes of the column before, from the root.
  const std::vector<size_t> rows = RowsOfColumns(view, *thread, from, std::max(from, to), columns);
  size_t idle = 0;
  for (uint32_t column = 0; column < columns; ++column) {
    if (rows[column] == kIdleColumn) {
      if (++idle > columns * kBridgedPercent / 100) open.clear();
      continue;
    }
    idle = 0;
    std::vector<SymbolId> symbols = paths.SymbolsOf(paths.PathOf(table.stacks[rows[column]]));
    if (symbols.empty()) symbols.push_back(CallPaths::kNoStack);
    cut |= symbols.size() > kMaxDepth;
    symbols.resize(std::min<size_t>(symbols.size(), kMaxDepth));
    uint32_t depth = 0;
    for (; depth < std::min(open.size(), symbols.size()); ++depth) {
      if (boxes[open[depth]].symbol != symbols[depth]) break;
      boxes[open[depth]].end = column + 1;
    }
    for (open.resize(depth); depth < symbols.size(); ++depth) {
      open.push_back(boxes.size());
      boxes.push_back({depth, column, column + 1, symbols[depth]});
    }
  }
  if (boxes.size() <= kMaxBoxes) return;
  std::ranges::stable_sort(boxes, {}, &Box::depth);
  const uint32_t too_deep = boxes[kMaxBoxes].depth;
  std::erase_if(boxes, [&](const Box& box) { return box.depth >= too_deep; });
  cut = true;
}

}  // namespace cairn
