#include "analysis/latency/thread_times.h"

#include <algorithm>

#include "analysis/query/weight.h"
#include "profile/waits.h"

namespace cairn {
namespace {

// Leaves them in order, and apart.
void JoinOverlapping(std::vector<Interval>& intervals) {
  std::ranges::sort(intervals, {}, &Interval::from);
  std::vector<Interval> joined;
  for (const Interval interval : intervals) {
    if (joined.empty() || interval.from > joined.back().to) joined.push_back(interval);
    joined.back().to = std::max(joined.back().to, interval.to);
  }
  intervals = std::move(joined);
}

bool TouchesAny(const std::vector<Interval>& intervals, Interval one) {
  const auto first = std::ranges::lower_bound(intervals, one.from, {}, &Interval::to);
  return first != intervals.end() && first->from <= one.to;
}

}  // namespace

ThreadTimes::ThreadTimes(const Profile& profile, Wanted wanted) : profile_(profile) {
  JoinOverlapping(wanted.of_all);
  for (auto& [thread, intervals] : wanted.by_thread) JoinOverlapping(intervals);
  const auto is_wanted = [&](ThreadId thread, Interval interval) {
    const auto own = wanted.by_thread.find(thread);
    return TouchesAny(wanted.of_all, interval) ||
           (own != wanted.by_thread.end() && TouchesAny(own->second, interval));
  };
  const EventSet* switches = profile.FindEvents(waits::kEvent);
  has_switches_ =
      switches != nullptr && switches->kind.FindField(waits::kWakerStackField, FieldType::kStack);
  if (has_switches_) {
    SwitchRows(profile).ForEach({}, [&](const SwitchRow& row) {
      if (!is_wanted(row.thread, {row.ran_from, row.resumed})) return;
      switches_[row.thread].push_back(row);
      if (row.lock_address != 0 && row.waker)
        releases_[{profile.threads[row.thread].process, row.lock_address}].push_back(
            {row.woken, *row.waker, row.waker_stack});
    });
    for (auto& [futex, releases] : releases_) std::ranges::sort(releases, {}, &Release::time);
  }
  const EventSet* samples = profile.FindEvents(kProfileEvent);
  const std::optional<size_t> period =
      samples != nullptr ? CpuFieldOf(samples->kind) : std::nullopt;
  if (!period) return;
  OrderedScan(*samples, {{kThreadColumn, kStackColumn, FieldColumn(*period)}})
      .ForEachRow([&](const EventBlock& block, size_t row) {
        const Nanoseconds time = block.times[row];
        const Nanoseconds length = std::max<int64_t>(block.values[*period][row], 0);
        if (is_wanted(block.threads[row], {time, time}))
          samples_[block.threads[row]].push_back({time, block.stacks[row], length});
      });
}

std::span<const SwitchRow> ThreadTimes::SwitchesIn(ThreadId thread, Interval interval) const {
  const auto found = switches_.find(thread);
  if (found == switches_.end()) return {};
  // A wait that began earlier may reach into it, and the run that a later switch ends.
  const std::vector<SwitchRow>& rows = found->second;
  auto first = std::ranges::lower_bound(rows, interval.from, {}, &SwitchRow::left);
  auto end = std::ranges::lower_bound(rows, interval.to, {}, &SwitchRow::left);
  return {first - (first != rows.begin() ? 1 : 0), end + (end != rows.end() ? 1 : 0)};
}

std::span<const ThreadTimes::Sample> ThreadTimes::SamplesIn(ThreadId thread,
                                                            Interval interval) const {
  const auto found = samples_.find(thread);
  if (found == samples_.end()) return {};
  return {std::ranges::lower_bound(found->second, interval.from, {}, &Sample::time),
          std::ranges::lower_bound(found->second, interval.to, {}, &Sample::time)};
}

std::span<const ThreadTimes::Release> ThreadTimes::ReleasesDuring(const SwitchRow& wait) const {
  const auto found = releases_.find({profile_.threads[wait.thread].process, wait.lock_address});
  if (found == releases_.end() || wait.woken == wait.left) return {};
  return {std::ranges::upper_bound(found->second, wait.left, {}, &Release::time),
          std::ranges::lower_bound(found->second, wait.woken, {}, &Release::time)};
}

}  // namespace cairn
