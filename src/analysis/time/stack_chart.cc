#include "analysis/time/stack_chart.h"

#include <algorithm>

#include "analysis/query/cells.h"
#include "analysis/time/histogram.h"
#include "profile/waits.h"

namespace cairn {
namespace {

// A call on both sides of a pause this short is one box. Else preemption would shred the chart.
constexpr size_t kBridgedPercent = 4;

// The usual time from one of a thread's samples to its next, give or take; zero for other events.
Nanoseconds ReachOfSample(const EventSet& events, ThreadId thread) {
  if (events.kind.name != kProfileEvent) return 0;
  constexpr size_t kLookedAt = 1000;
  std::vector<Nanoseconds> gaps;
  std::optional<Nanoseconds> latest;
  OrderedScan scan(events, {{kThreadColumn}});
  for (EventBlock block; gaps.size() < kLookedAt && scan.Next(block);) {
    for (size_t row = 0; row < block.size() && gaps.size() < kLookedAt; ++row) {
      if (block.threads[row] != thread) continue;
      if (latest) gaps.push_back(block.times[row] - *latest);
      latest = block.times[row];
    }
  }
  std::ranges::sort(gaps);
  return gaps.empty() ? 0 : gaps[gaps.size() / 2] * 3 / 2;
}

// For each column, the stack of the thread's last event that began in it or lasts into it.
std::vector<std::optional<StackId>> StacksOfColumns(const View& view, ThreadId thread,
                                                    Nanoseconds from, Nanoseconds to,
                                                    size_t columns) {
  const Histogram grid(from, to, columns);
  const Nanoseconds reach = ReachOfSample(view.events(), thread);
  ScanRequest request{view.weight().columns().Add({kTimeColumn, kThreadColumn, kStackColumn}),
                      from - std::min(from, reach), view.filter().to()};
  for (const std::string_view name : {waits::kWaitField, waits::kReadyField}) {
    const std::optional<size_t> field = view.kind().FindField(name);
    if (!field || view.kind().name != waits::kEvent) continue;
    request.lengths.push_back(*field);
    request.columns.AddField(field);
  }
  struct Latest {
    uint64_t place = 0;
    size_t end = 0;                // The column after its last; zero if no event began here.
    std::optional<StackId> stack;  // A sample that the filter drops leaves a gap.
  };
  const auto add = [&](std::vector<Latest>& latest, const ScannedBlock& block) {
    for (size_t row = 0; row < block.size(); ++row) {
      if (block.threads[row] != thread) continue;
      const Nanoseconds start = block.times[row];
      Nanoseconds end = start + reach;
      for (const size_t field : request.lengths)
        end += std::max<int64_t>(block.values[field][row], 0);
      const bool shown =
          view.filter().HasStack(block.stacks[row]) &&
          (!IsOfHeldMemory(view.weight().name()) || view.weight().Of(block, row) != 0);
      if (end < from || (!shown && reach == 0)) continue;
      Latest& known = latest[grid.BinOf(std::clamp(start, from, to))];
      if (block.PlaceOf(row) < known.place) continue;
      known = {block.PlaceOf(row), grid.BinOf(std::min(end, to)) + 1,
               shown ? std::optional(block.stacks[row]) : std::nullopt};
    }
  };
  const auto of_workers = Scan(view.events(), request).Reduce(std::vector<Latest>(columns), add);
  std::vector<std::optional<StackId>> stacks(columns);
  Latest current;
  for (size_t column = 0; column < columns; ++column) {
    for (const std::vector<Latest>& latest : of_workers) {
      if (latest[column].end != 0 && latest[column].place >= current.place)
        current = latest[column];
    }
    if (column < current.end) stacks[column] = current.stack;
  }
  return stacks;
}

}  // namespace

StackChart::StackChart(const View& view, CallPaths& paths, Nanoseconds from, Nanoseconds to,
                       size_t columns, std::optional<ThreadId> wanted) {
  const std::vector<uint64_t> weights = ThreadWeights(view);
  for (ThreadId id = 0; id < weights.size(); ++id) {
    if (weights[id] != 0) threads.push_back(id);
  }
  if (threads.empty()) return;
  std::ranges::stable_sort(threads, std::greater(), [&](ThreadId id) { return weights[id]; });
  thread = std::ranges::count(threads, wanted) > 0 ? wanted : threads.front();

  std::vector<size_t> open;  // The boxes of the column before, from the root.
  const auto stacks = StacksOfColumns(view, *thread, from, std::max(from, to), columns);
  size_t idle = 0;
  for (uint32_t column = 0; column < columns; ++column) {
    if (!stacks[column]) {
      if (++idle > columns * kBridgedPercent / 100) open.clear();
      continue;
    }
    idle = 0;
    std::vector<SymbolId> symbols = paths.SymbolsOf(paths.PathOf(*stacks[column]));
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
