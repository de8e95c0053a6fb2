#include "analysis/waits.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "analysis/query/weight.h"
#include "analysis/stacks/call_paths.h"
#include "base/error.h"
#include "profile/waits.h"

namespace cairn {
namespace {

Nanoseconds Overlap(Nanoseconds start, Nanoseconds end, const EventFilter& filter) {
  start = std::max(start, filter.from());
  return std::max(start, std::min(end, filter.to())) - start;
}

Nanoseconds Length(int64_t value) { return std::clamp<int64_t>(value, 0, INT64_MAX / 4); }

class Summarizer {
 public:
  Summarizer(const Profile& profile, const EventSet& events, const Selection& selection)
      : profile_(profile), events_(events), filter_(profile, selection), paths_(profile) {}

  WaitSummary Run() && {
    ScanRequest request = filter_.Request(Columns::All());
    request.lengths = {blocked_, ready_};
    OrderedScan(events_, request).ForEachRow([&](const EventBlock& block, size_t row) {
      Add(block, row);
    });
    return std::move(summary_);
  }

 private:
  size_t Need(std::string_view name, FieldType type) const {
    if (const std::optional<size_t> field = events_.kind.FindField(name, type)) return *field;
    Fail(
        "the recording's {0} events lack the field '{1}', as they do after an export; try `cairn "
        "tree --event {0}`",
        events_.kind.name, name);
  }

  void Add(const EventBlock& block, size_t row) {
    const std::string_view state = profile_.strings[block.values[states_][row]];
    if (state != waits::kBlocked && state != waits::kPreempted) return;
    const Nanoseconds start = block.times[row];
    const Nanoseconds woken = start + Length(block.values[blocked_][row]);
    WaitTimes times{1, Overlap(start, woken, filter_),
                    Overlap(woken, woken + Length(block.values[ready_][row]), filter_)};
    if (start < filter_.from() && times.total() == 0) return;
    times.longest = times.total();
    times.open = block.values[open_][row] != 0 ? 1 : 0;
    (state == waits::kBlocked ? summary_.blocking : summary_.preemption).Add(times);

    const ThreadId thread = block.threads[row];
    const StackId stack = block.stacks[row];
    const auto [entry, added] = waits_.try_emplace(
        {thread, paths_.PathOf(stack), block.values[states_][row]}, summary_.waits.size());
    if (added) summary_.waits.push_back({thread, stack, state});
    summary_.waits[entry->second].times.Add(times);
    AddWaker(block, row, entry->second, times);
  }

  void AddWaker(const EventBlock& block, size_t row, size_t wait, const WaitTimes& times) {
    const std::string_view kind = profile_.strings[block.values[waker_kinds_][row]];
    if (kind.empty()) return;
    summary_.has_wakers = true;
    std::vector<WakerTotal>& wakers = summary_.waits[wait].wakers;
    const int64_t thread = block.values[waker_threads_][row];
    const auto stack = static_cast<StackId>(block.values[waker_stacks_][row]);
    const auto [entry, added] = wakers_.try_emplace(
        {wait, block.values[waker_kinds_][row], thread, paths_.PathOf(stack)}, wakers.size());
    if (added)
      wakers.push_back({kind, thread < 0 ? std::nullopt : std::optional<ThreadId>(thread), stack});
    wakers[entry->second].times.Add(times);
  }

  const Profile& profile_;
  const EventSet& events_;
  size_t blocked_ = Need(waits::kWaitField, FieldType::kDuration);
  size_t ready_ = Need(waits::kReadyField, FieldType::kDuration);
  size_t states_ = Need(waits::kStateField, FieldType::kText);
  size_t open_ = Need(kOpenField, FieldType::kNumber);
  size_t waker_kinds_ = Need(waits::kWakerKindField, FieldType::kText);
  size_t waker_threads_ = Need(waits::kWakerField, FieldType::kThread);
  size_t waker_stacks_ = Need(waits::kWakerStackField, FieldType::kStack);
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
  const EventSet* events = profile.FindEvents(waits::kEvent);
  if (events == nullptr) {
    Fail("the recording has no context switches; record with --stackwalk CSwitch+ReadyThread");
  }
  if (!selection.event.empty() && profile.FindEvents(selection.event) != events) {
    throw UsageError("waits are made of CSwitch events; leave out --event");
  }
  const Weight checked(events->kind, selection.weight);
  WaitSummary summary = Summarizer(profile, *events, selection).Run();
  summary.lost = profile.LostOf(events - profile.events.data());
  const auto measure = [&](const auto& total) { return Measure(total.times, selection.weight); };
  std::ranges::stable_sort(summary.waits, std::greater(), measure);
  for (WaitTotal& wait : summary.waits)
    std::ranges::stable_sort(wait.wakers, std::greater(), measure);
  return summary;
}

bool ForEachRun(const Profile& profile, const EventFilter& filter,
                absl::FunctionRef<void(ThreadId, Nanoseconds)> visit) {
  const EventSet* events = profile.FindEvents(waits::kEvent);
  const std::optional<size_t> ran =
      events != nullptr ? events->kind.FindField(kCpuField, FieldType::kDuration) : std::nullopt;
  if (!ran) return false;
  ScanRequest request = filter.Request({kTimeColumn, kThreadColumn, FieldColumn(*ran)});
  request.lead = ran;
  Scan(*events, request).ForEachRow([&](const EventBlock& block, size_t row) {
    const Nanoseconds end = block.times[row];
    const Nanoseconds start = end - std::min(end, Length(block.values[*ran][row]));
    visit(block.threads[row], Overlap(start, end, filter));
  });
  return true;
}

}  // namespace cairn
