#include "analysis/heap/heap_report.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>
#include <queue>
#include <set>

#include "analysis/heap/heap_blame.h"
#include "base/error.h"
#include "profile/heap.h"

namespace cairn {
namespace {

struct Allocation {
  StackId stack;
  StringId heap;
  HeapAmount amount;
  Nanoseconds time;
  Nanoseconds released;  // kEndOfTime for never.
  Nanoseconds gone;      // Released, or ended with its process.
};

const EventSet& HeapEventsOf(const Profile& profile) {
  const EventSet* events = profile.FindEvents(kHeapEvent);
  if (events == nullptr)
    Fail("the recording has no heap events; make one with cairn record --heap");
  if (!events->kind.FindField(kHeapField, FieldType::kText) ||
      std::ranges::any_of(std::array{kBytesField, kReleasedField, kLifetimeField, kCountField},
                          [&](auto field) { return !events->kind.FindField(field); })) {
    Fail("the recording's heap events lack the time of each allocation and release");
  }
  return *events;
}

// The selected allocations that were made before the range's end.
class Allocations {
 public:
  Allocations(const Profile& profile, Selection selection, const std::vector<std::string>& heaps)
      : events_(HeapEventsOf(profile)),
        filter_(profile, FromTheStart(std::move(selection))),
        wanted_(profile.strings.size(), heaps.empty()) {
    if (heaps.empty()) return;
    absl::flat_hash_set<StringId> ids;
    Scan(events_, {{FieldColumn(heap_)}}).ForEachRow([&](const EventBlock& block, size_t row) {
      ids.insert(block.values[heap_][row]);
    });
    std::set<std::string_view> known;
    for (const StringId id : ids) {
      known.insert(profile.strings[id]);
      wanted_[id] = std::ranges::count(heaps, profile.strings[id]) > 0;
    }
    for (const std::string& heap : heaps) {
      if (known.contains(heap)) continue;
      Fail("the recording has no heap '{}'; it has: {}", heap, fmt::join(known, ", "));
    }
  }

  const EventSet& events() const { return events_; }
  ScanRequest Request(Columns columns) const {
    for (const size_t field : {heap_, bytes_, count_, released_, lifetime_})
      columns.AddField(field);
    return filter_.Request(columns.Add(kTimeColumn));
  }

  // Calls visit(row, allocation) for those of a block that was scanned with Request.
  void ForEachIn(const EventBlock& block, auto visit) const {
    for (size_t row = 0; row < block.size(); ++row) {
      const auto natural = [&](size_t field) {
        return static_cast<uint64_t>(std::max<int64_t>(block.values[field][row], 0));
      };
      const auto heap = static_cast<StringId>(block.values[heap_][row]);
      if (!wanted_[heap]) continue;
      const Nanoseconds time = block.times[row];
      const bool kept = block.values[released_][row] == kNeverReleased;
      const Nanoseconds released = kept ? kEndOfTime : natural(released_);
      visit(row, Allocation{block.stacks[row],
                            heap,
                            {natural(bytes_), natural(count_)},
                            time,
                            released,
                            kept ? time + natural(lifetime_) + 1 : released});
    }
  }

 private:
  static Selection FromTheStart(Selection selection) {
    selection.from = 0;
    return selection;
  }

  const EventSet& events_;
  size_t heap_ = *events_.kind.FindField(kHeapField);
  size_t bytes_ = *events_.kind.FindField(kBytesField);
  size_t count_ = *events_.kind.FindField(kCountField);
  size_t released_ = *events_.kind.FindField(kReleasedField);
  size_t lifetime_ = *events_.kind.FindField(kLifetimeField);
  EventFilter filter_;
  std::vector<bool> wanted_;  // By the heap's name.
};

// The first moment of the range at which the most bytes are live.
Nanoseconds PeakTime(const Allocations& allocations, Nanoseconds from) {
  using Ending = std::pair<Nanoseconds, uint64_t>;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> endings;
  uint64_t live = 0;
  uint64_t most = 0;
  Nanoseconds peak = from;
  const auto add = [&](size_t, const Allocation& allocation) {
    const Nanoseconds now = std::max(allocation.time, from);
    if (allocation.gone <= now) return;
    for (; !endings.empty() && endings.top().first <= now; endings.pop())
      live -= endings.top().second;
    endings.emplace(allocation.gone, allocation.amount.bytes);
    live += allocation.amount.bytes;
    if (live > most) peak = now;
    most = std::max(most, live);
  };
  OrderedScan scan(allocations.events(), allocations.Request({}));
  for (EventBlock block; scan.Next(block);) allocations.ForEachIn(block, add);
  return peak;
}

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
};

// In the order of their first allocations. A stack may be listed once for each core.
std::vector<StackTotals> TotalsByStack(const Allocations& allocations, const Selection& range,
                                       Nanoseconds peak, Nanoseconds short_lived) {
  using Known = absl::flat_hash_map<std::pair<StringId, StackId>, StackTotals>;
  const auto add = [&](Known& known, const ScannedBlock& block) {
    allocations.ForEachIn(block, [&](size_t row, const Allocation& allocation) {
      if (allocation.released < range.from) return;
      StackTotals& sum = known[{allocation.heap, allocation.stack}];
      sum.first_place = std::min(sum.first_place, block.PlaceOf(row));
      Count(allocation, range, peak, short_lived, sum.totals);
    });
  };
  std::vector<StackTotals> all;
  const Scan scan(allocations.events(), allocations.Request({kStackColumn}));
  for (const Known& known : scan.Reduce(Known(), add)) {
    for (const auto& [key, sum] : known) {
      all.push_back({sum.first_place, key.first, key.second, sum.totals});
    }
  }
  std::ranges::sort(all, {}, [](const StackTotals& sum) {
    return std::tie(sum.first_place, sum.heap, sum.stack);
  });
  return all;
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

HeapAmount& HeapAmount::operator+=(const HeapAmount& more) {
  bytes += more.bytes;
  count += more.count;
  return *this;
}

HeapTotals& HeapTotals::operator+=(const HeapTotals& more) {
  for (size_t i = 0; i < kHeapMeasures; ++i) amounts[i] += more.amounts[i];
  return *this;
}

HeapReport::HeapReport(const Profile& profile, const Selection& selection,
                       const HeapOptions& options)
    : paths(profile) {
  const Allocations allocations(profile, selection, options.heaps);
  peak_time = PeakTime(allocations, selection.from);

  absl::flat_hash_map<std::pair<StringId, PathId>, uint32_t> stack_indexes;
  for (const StackTotals& sum :
       TotalsByStack(allocations, selection, peak_time, options.short_lived)) {
    const PathId path = paths.PathOf(sum.stack);
    Group(stack_indexes, {sum.heap, path}, stacks, {sum.heap, path}).totals += sum.totals;
  }

  const HeapBlame blame(profile, options.allocators);
  absl::flat_hash_map<StringId, uint32_t> heap_indexes;
  absl::flat_hash_map<std::pair<StringId, SymbolId>, uint32_t> function_indexes;
  for (uint32_t index = 0; index < stacks.size(); ++index) {
    Stack& stack = stacks[index];
    stack.blamed = blame.Blame(paths, stack.path);
    const SymbolId symbol = stack.blamed == CallPaths::kEmpty
                                ? CallPaths::kNoStack
                                : paths.symbols()[paths.nodes()[stack.blamed].symbol].function;
    Function& function =
        Group(function_indexes, {stack.heap, symbol}, functions, {stack.heap, symbol});
    function.totals += stack.totals;
    function.stacks.push_back(index);
    Group(heap_indexes, stack.heap, heaps, {stack.heap}).totals += stack.totals;
    totals += stack.totals;
  }
}

}  // namespace cairn
