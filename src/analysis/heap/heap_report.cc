#include "analysis/heap/heap_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "analysis/heap/heap_blame.h"
#include "analysis/query/field_text.h"
#include "base/error.h"
#include "profile/heap.h"

namespace cairn {
namespace {

void Count(const Allocation& allocation, const Selection& range, Nanoseconds peak,
           Nanoseconds short_lived, HeapTotals& totals) {
  using enum HeapMeasure;
  const bool made_inside = allocation.time >= range.from;
  const bool freed_inside = allocation.released < range.to;
  const HeapAmount& amount = allocation.amount;
  totals[made_inside ? (freed_inside ? kAifi : kAifo) : (freed_inside ? kAofi : kAofo)] += amount;
  if (!freed_inside) totals[kOutstanding] += amount;
  if (allocation.time <= peak && peak < allocation.gone) totals[kPeak] += amount;
  if (made_inside) totals[kAllocated] += amount;
  if (made_inside && freed_inside && allocation.released - allocation.time < short_lived) {
    totals[kShortLived] += amount;
  }
}

struct StackTotals {
  uint64_t first_place = UINT64_MAX;
  StringId heap = 0;
  StackId stack = 0;
  HeapTotals totals;
  HeapTrend trend;
};

// In the order of their first allocations. A stack may be listed once for each core.
std::vector<StackTotals> TotalsByStack(const Allocations& allocations, const Selection& range,
                                       Nanoseconds peak, Nanoseconds short_lived,
                                       const TrendTimes& times) {
  using Known = absl::flat_hash_map<std::pair<StringId, StackId>, StackTotals>;
  const auto add = [&](Known& known, const ScannedBlock& block) {
    allocations.ForEachIn(block, [&](size_t row, const Allocation& allocation) {
      if (allocation.released < range.from) return;
      StackTotals& sum = known[{allocation.heap, allocation.stack}];
      sum.first_place = std::min(sum.first_place, block.PlaceOf(row));
      Count(allocation, range, peak, short_lived, sum.totals);
      sum.trend.Add(allocation, times);
    });
  };
  std::vector<StackTotals> all;
  const Scan scan(allocations.events(), allocations.Request({kStackColumn}));
  for (const Known& known : scan.Reduce(Known(), add)) {
    for (const auto& [key, sum] : known) {
      all.push_back({sum.first_place, key.first, key.second, sum.totals, sum.trend});
    }
  }
  std::ranges::sort(all, {}, [](const StackTotals& sum) {
    return std::tie(sum.first_place, sum.heap, sum.stack);
  });
  return all;
}

// From the first allocation of the range to its last. A program often releases all at its end.
TrendTimes ActiveTimeOf(const Allocations& allocations, const Selection& range) {
  TrendTimes times{kEndOfTime, 0};
  for (const EventSet::Entry& entry : allocations.events().blocks)
    times = {std::min(times.from, entry.block->first), std::max(times.to, entry.block->last)};
  times.from = std::max(times.from, range.from);
  return {times.from, std::max(times.from, std::min(times.to, range.to))};
}

// Gives the site the place of the last function of `blamed`, which `path` starts with.
void PlaceCall(const Profile& profile, const CallPaths& paths, StackId stack, PathId path,
               PathId blamed, HeapReport::Site& site) {
  for (; stack >= kFirstStack; stack = profile.stacks[stack].caller) {
    const FrameId id = profile.stacks[stack].frame;
    for (const Line& line : std::views::reverse(profile.LinesOf(id))) {
      if (std::exchange(path, paths.nodes()[path].caller) != blamed) continue;
      site.line = line;
      const Frame& frame = profile.frames[id];
      site.place =
          line.number != 0 || frame.Has(Frame::kNoAddress)
              ? SourceText(profile, line)
              : fmt::format("{}+{:#x}", profile.modules[frame.module].Name(), frame.address.value);
      return;
    }
  }
}

// The element with this key, which is added if it is new.
template <typename Key, typename T>
T& Group(absl::flat_hash_map<Key, uint32_t>& indexes, const Key& key, std::vector<T>& groups,
         T fresh) {
  const auto [entry, added] = indexes.try_emplace(key, groups.size());
  if (added) groups.push_back(std::move(fresh));
  return groups[entry->second];
}

}  // namespace

HeapTotals& HeapTotals::operator+=(const HeapTotals& more) {
  for (size_t i = 0; i < kHeapMeasures; ++i) amounts[i] += more.amounts[i];
  return *this;
}

HeapReport::HeapReport(const Profile& profile, const Selection& selection,
                       const HeapOptions& options)
    : paths(profile) {
  const Allocations allocations(profile, selection, options.heaps);
  peak_time = PeakTime(allocations, selection.from);

  const HeapBlame blame(profile, options.allocators);
  const auto symbol_of = [&](PathId blamed) {
    return blamed == CallPaths::kEmpty ? CallPaths::kNoStack
                                       : paths.symbols()[paths.nodes()[blamed].symbol].function;
  };
  active = ActiveTimeOf(allocations, selection);
  absl::flat_hash_map<std::pair<StringId, PathId>, uint32_t> stack_indexes;
  absl::flat_hash_map<std::tuple<StringId, SymbolId, std::string>, uint32_t> site_indexes;
  absl::flat_hash_map<std::pair<size_t, PathId>, uint32_t> caller_indexes;
  std::vector<HeapTrend> trends;
  for (const StackTotals& sum :
       TotalsByStack(allocations, selection, peak_time, options.short_lived, active)) {
    const PathId path = paths.PathOf(sum.stack);
    const Stack fresh{sum.heap, path, blame.Blame(paths, path)};
    Group(stack_indexes, {sum.heap, path}, stacks, fresh).totals += sum.totals;
    Site found{sum.heap, symbol_of(fresh.blamed)};
    PlaceCall(profile, paths, sum.stack, path, fresh.blamed, found);
    Site& site = Group(site_indexes, {sum.heap, found.symbol, found.place}, sites, found);
    const size_t index = &site - sites.data();
    site.totals += sum.totals;
    Group(caller_indexes, {index, fresh.blamed}, site.stacks, fresh).totals += sum.totals;
    trends.resize(sites.size());
    trends[index] += sum.trend;
  }
  for (size_t index = 0; index < sites.size(); ++index)
    sites[index].growth = trends[index].SteadyRate(active);

  absl::flat_hash_map<StringId, uint32_t> heap_indexes;
  absl::flat_hash_map<std::pair<StringId, SymbolId>, uint32_t> function_indexes;
  for (Stack& stack : stacks) {
    const SymbolId symbol = stack.symbol = symbol_of(stack.blamed);
    Group(function_indexes, {stack.heap, symbol}, functions, {stack.heap, symbol}).totals +=
        stack.totals;
    Group(heap_indexes, stack.heap, heaps, {stack.heap}).totals += stack.totals;
    totals += stack.totals;
  }
}

std::vector<uint32_t> HeapReport::Growing() const {
  std::vector<uint32_t> indexes;
  for (uint32_t index = 0; index < sites.size(); ++index) {
    if (sites[index].growth != 0) indexes.push_back(index);
  }
  std::ranges::stable_sort(indexes, std::greater(),
                           [&](uint32_t index) { return sites[index].growth; });
  return indexes;
}

std::optional<BusyGrowth> FindBusyGrowth(const HeapReport& whole, Selection selection,
                                         const HeapOptions& options) {
  const Profile& profile = whole.paths.profile();
  const TrendTimes part = BusiestPart(Allocations(profile, selection, options.heaps), whole.active);
  if (part.to - part.from >= (whole.active.to - whole.active.from) / 10 * 7) return std::nullopt;
  selection.from = part.from;
  selection.to = part.to;
  const size_t sites = HeapReport(profile, selection, options).Growing().size();
  return sites > whole.Growing().size() ? std::optional(BusyGrowth{part, sites}) : std::nullopt;
}

}  // namespace cairn
