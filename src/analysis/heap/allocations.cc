#include "analysis/heap/allocations.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <queue>
#include <set>

#include "analysis/time/level_track.h"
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

void FollowLiveBytes(const Allocations& allocations, const Columns& columns, Nanoseconds from,
                     Nanoseconds to,
                     absl::FunctionRef<void(Nanoseconds, ThreadId, uint64_t)> change) {
  using Ending = std::tuple<Nanoseconds, ThreadId, uint64_t>;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> endings;
  const auto end_up_to = [&](Nanoseconds time) {
    for (; !endings.empty() && std::get<0>(endings.top()) <= time; endings.pop()) {
      const auto [gone, thread, bytes] = endings.top();
      change(gone, thread, -bytes);
    }
  };
  OrderedScan scan(allocations.events(), allocations.Request(columns));
  for (EventBlock block; scan.Next(block);) {
    allocations.ForEachIn(block, [&](size_t /*row*/, const Allocation& allocation) {
      if (allocation.gone <= std::max(allocation.time, from)) return;
      end_up_to(allocation.time);
      change(allocation.time, allocation.thread, allocation.amount.bytes);
      endings.emplace(allocation.gone, allocation.thread, allocation.amount.bytes);
    });
  }
  end_up_to(to);
}

Nanoseconds PeakTime(const Allocations& allocations, Nanoseconds from) {
  LevelTrack live(from, from, 1);
  FollowLiveBytes(allocations, {}, from, from, [&](Nanoseconds time, ThreadId, uint64_t bytes) {
    live.Set(time, live.level() + bytes);
  });
  return live.peak_time();
}

}  // namespace cairn
