#include "analysis/heap/allocations.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <queue>
#include <set>

#include "base/error.h"

namespace cairn {
namespace {

const EventSet& HeapEventsOf(const Profile& profile) {
  const EventSet* events = profile.FindEvents(kHeapEvent);
  if (events == nullptr)
    Fail("the recording has no heap events; make one with cairn record --heap");
  if (!HasLifetimes(events->kind))
    Fail("the recording's heap events lack the time of each allocation and release");
  return *events;
}

Selection FromTheStart(Selection selection) {
  selection.from = 0;
  return selection;
}

}  // namespace

bool HasLifetimes(const EventKind& kind) {
  return kind.name == kHeapEvent && kind.FindField(kHeapField, FieldType::kText) &&
         std::ranges::all_of(std::array{kBytesField, kReleasedField, kLifetimeField, kCountField},
                             [&](auto field) { return kind.FindField(field).has_value(); });
}

Allocations::Allocations(const Profile& profile, Selection selection,
                         const std::vector<std::string>& heaps)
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

ScanRequest Allocations::Request(Columns columns) const {
  for (const size_t field : {heap_, bytes_, count_, released_, lifetime_}) columns.AddField(field);
  return filter_.Request(columns.Add(kTimeColumn));
}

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

}  // namespace cairn
