#include "analysis/heap.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>
#include <queue>
#include <set>

#include "analysis/heap_blame.h"
#include "base/error.h"
#include "profile/heap.h"

namespace cairn {
namespace {

struct Allocation {
  size_t row;
  StringId heap;
  HeapAmount amount;
  Nanoseconds time;
  Nanoseconds released;  // kEndOfTime for never.
  Nanoseconds gone;      // Released, or ended with its process.
};

const EventTable& HeapTable(const Profile& profile) {
  const EventTable* table = profile.FindEvents(kHeapEvent);
  if (table == nullptr) Fail("the recording has no heap events; make one with cairn record --heap");
  const std::optional<size_t> heap = table->kind.FindField(kHeapField);
  if (!heap || table->kind.fields[*heap].type != FieldType::kText ||
      std::ranges::any_of(std::array{kBytesField, kReleasedField, kLifetimeField, kCountField},
                          [&](auto field) { return table->FindValues(field) == nullptr; })) {
    Fail("the recording's heap events lack the time of each allocation and release");
  }
  return *table;
}

// The selected allocations that were made before the range's end.
class Allocations {
 public:
  Allocations(const Profile& profile, Selection selection, const std::vector<std::string>& heaps)
      : table_(HeapTable(profile)),
        filter_(profile, FromTheStart(std::move(selection))),
        wanted_(profile.strings.size(), heaps.empty()) {
    if (heaps.empty()) return;
    const Column<int64_t>& names = *table_.FindValues(kHeapField);
    absl::flat_hash_set<StringId> ids;
    for (size_t row = 0; row < table_.size(); ++row) ids.insert(names[row]);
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

  const EventTable& table() const { return table_; }

  // In time order.
  void ForEach(auto visit) const {
    const Column<int64_t>& heaps = *table_.FindValues(kHeapField);
    const Column<int64_t>& bytes = *table_.FindValues(kBytesField);
    const Column<int64_t>& counts = *table_.FindValues(kCountField);
    const Column<int64_t>& releases = *table_.FindValues(kReleasedField);
    const Column<int64_t>& lifetimes = *table_.FindValues(kLifetimeField);
    const auto natural = [](int64_t value) {
      return static_cast<uint64_t>(std::max<int64_t>(value, 0));
    };
    filter_.ForEachRow(table_, [&](size_t row) {
      if (!wanted_[heaps[row]]) return;
      const Nanoseconds time = table_.times[row];
      const bool kept = releases[row] == kNeverReleased;
      const Nanoseconds released = kept ? kEndOfTime : natural(releases[row]);
      visit(Allocation{row,
                       static_cast<StringId>(heaps[row]),
                       {natural(bytes[row]), natural(counts[row])},
                       time,
                       released,
                       kept ? time + natural(lifetimes[row]) + 1 : released});
    });
  }

 private:
  static Selection FromTheStart(Selection selection) {
    selection.from = 0;
    return selection;
  }

  const EventTable& table_;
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
  allocations.ForEach([&](const Allocation& allocation) {
    const Nanoseconds now = std::max(allocation.time, from);
    if (allocation.gone <= now) return;
    for (; !endings.empty() && endings.top().first <= now; endings.pop())
      live -= endings.top().second;
    endings.emplace(allocation.gone, allocation.amount.bytes);
    live += allocation.amount.bytes;
    if (live > most) peak = now;
    most = std::max(most, live);
  });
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
  allocations.ForEach([&](const Allocation& allocation) {
    if (allocation.released < selection.from) return;
    const PathId path = paths.PathOf(allocations.table().stacks[allocation.row]);
    const auto [entry, added] = stack_indexes.try_emplace({allocation.heap, path}, stacks.size());
    if (added) stacks.push_back({allocation.heap, path});
    Count(allocation, selection, peak_time, options.short_lived, stacks[entry->second].totals);
  });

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
