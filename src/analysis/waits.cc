#include "analysis/waits.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "analysis/call_paths.h"
#include "analysis/weight.h"
#include "base/error.h"
#include "profile/waits.h"

namespace cairn {
namespace {

Nanoseconds Overlap(Nanoseconds start, Nanoseconds end, const EventFilter& filter) {
  start = std::max(start, filter.from());
  return std::max(start, std::min(end, filter.to())) - start;
}

Nanoseconds Length(int64_t value) { return std::clamp<int64_t>(value, 0, INT64_MAX / 4); }

// A file may hold a CSwitch of another make, so each field's type is checked.
const Column<int64_t>* ColumnOf(const EventTable& table, std::string_view name, FieldType type) {
  const std::optional<size_t> field = table.kind.FindField(name);
  return field && table.kind.fields[*field].type == type ? &table.values[*field] : nullptr;
}

class Summarizer {
 public:
  Summarizer(const Profile& profile, const EventTable& table, const Selection& selection)
      : profile_(profile), table_(table), filter_(profile, selection), paths_(profile) {}

  WaitSummary Run() && {
    // A wait that began before the range can reach into it.
    for (size_t row = 0, end = table_.LowerBound(filter_.to()); row < end; ++row) {
      if (filter_.HasThread(table_.threads[row]) && filter_.HasStack(table_.stacks[row])) Add(row);
    }
    return std::move(summary_);
  }

 private:
  const Column<int64_t>& Need(std::string_view name, FieldType type) const {
    if (const Column<int64_t>* column = ColumnOf(table_, name, type)) return *column;
    Fail(
        "the recording's {0} events lack the field '{1}', as they do after an export; try `cairn "
        "tree --event {0}`",
        table_.kind.name, name);
  }

  void Add(size_t row) {
    const std::string_view state = profile_.strings[states_[row]];
    if (state != waits::kBlocked && state != waits::kPreempted) return;
    const Nanoseconds start = table_.times[row];
    const Nanoseconds woken = start + Length(blocked_[row]);
    WaitTimes times{1, Overlap(start, woken, filter_),
                    Overlap(woken, woken + Length(ready_[row]), filter_)};
    if (start < filter_.from() && times.total() == 0) return;
    times.longest = times.total();
    times.open = open_[row] != 0 ? 1 : 0;
    (state == waits::kBlocked ? summary_.blocking : summary_.preemption).Add(times);

    const ThreadId thread = table_.threads[row];
    const StackId stack = table_.stacks[row];
    const auto [entry, added] =
        waits_.try_emplace({thread, paths_.PathOf(stack), states_[row]}, summary_.waits.size());
    if (added) summary_.waits.push_back({thread, stack, state});
    summary_.waits[entry->second].times.Add(times);
    AddWaker(row, entry->second, times);
  }

  void AddWaker(size_t row, size_t wait, const WaitTimes& times) {
    const std::string_view kind = profile_.strings[waker_kinds_[row]];
    if (kind.empty()) return;
    summary_.has_wakers = true;
    std::vector<WakerTotal>& wakers = summary_.waits[wait].wakers;
    const int64_t thread = waker_threads_[row];
    const auto stack = static_cast<StackId>(waker_stacks_[row]);
    const auto [entry, added] =
        wakers_.try_emplace({wait, waker_kinds_[row], thread, paths_.PathOf(stack)}, wakers.size());
    if (added)
      wakers.push_back({kind, thread < 0 ? std::nullopt : std::optional<ThreadId>(thread), stack});
    wakers[entry->second].times.Add(times);
  }

  const Profile& profile_;
  const EventTable& table_;
  const Column<int64_t>& blocked_ = Need(waits::kWaitField, FieldType::kDuration);
  const Column<int64_t>& ready_ = Need(waits::kReadyField, FieldType::kDuration);
  const Column<int64_t>& states_ = Need(waits::kStateField, FieldType::kText);
  const Column<int64_t>& open_ = Need(waits::kOpenField, FieldType::kNumber);
  const Column<int64_t>& waker_kinds_ = Need(waits::kWakerKindField, FieldType::kText);
  const Column<int64_t>& waker_threads_ = Need(waits::kWakerField, FieldType::kThread);
  const Column<int64_t>& waker_stacks_ = Need(waits::kWakerStackField, FieldType::kStack);
  EventFilter filter_;
  CallPaths paths_;
  WaitSummary summary_;
  absl::flat_hash_map<std::tuple<ThreadId, PathId, int64_t>, size_t> waits_;
  absl::flat_hash_map<std::tuple<size_t, int64_t, int64_t, PathId>, size_t> wakers_;
};

uint64_t Measure(const WaitTimes& times, std::string_view weight) {
  if (weight == waits::kWaitField) return times.blocked;
  if (weight == waits::kReadyField) return times.ready;
  return weight == kCountField ? times.count : times.total();
}

}  // namespace

void WaitTimes::Add(const WaitTimes& other) {
  count += other.count;
  blocked += other.blocked;
  ready += other.ready;
  longest = std::max(longest, other.longest);
  open += other.open;
}

WaitSummary SummarizeWaits(const Profile& profile, const Selection& selection) {
  const EventTable* table = profile.FindEvents(waits::kEvent);
  if (table == nullptr) {
    Fail("the recording has no context switches; record with --stackwalk CSwitch+ReadyThread");
  }
  if (!selection.event.empty() && profile.FindEvents(selection.event) != table) {
    throw UsageError("waits are made of CSwitch events; leave out --event");
  }
  const Weight checked(*table, selection.weight);
  WaitSummary summary = Summarizer(profile, *table, selection).Run();
  summary.lost = profile.LostOf(table - profile.events.data());
  const auto measure = [&](const auto& total) { return Measure(total.times, selection.weight); };
  std::ranges::stable_sort(summary.waits, std::greater(), measure);
  for (WaitTotal& wait : summary.waits)
    std::ranges::stable_sort(wait.wakers, std::greater(), measure);
  return summary;
}

bool ForEachRun(const Profile& profile, const EventFilter& filter,
                absl::FunctionRef<void(ThreadId, Nanoseconds)> visit) {
  const EventTable* table = profile.FindEvents(waits::kEvent);
  const Column<int64_t>* ran =
      table != nullptr ? ColumnOf(*table, kCpuField, FieldType::kDuration) : nullptr;
  if (ran == nullptr) return false;
  for (size_t row = 0; row < table->size(); ++row) {
    if (!filter.HasThread(table->threads[row]) || !filter.HasStack(table->stacks[row])) continue;
    const Nanoseconds end = table->times[row];
    visit(table->threads[row], Overlap(end - std::min(end, Length((*ran)[row])), end, filter));
  }
  return true;
}

}  // namespace cairn
