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

// Adds up waits by their stacks, and perhaps by their threads too.
class WaitSums {
 public:
  WaitSums(CallPaths& paths, bool by_thread) : paths_(paths), by_thread_(by_thread) {}

  void Add(const SwitchRow& row, const WaitTimes& times, WaitKind kind) {
    const size_t index = indexes_
                             .try_emplace({by_thread_ ? row.thread : 0, paths_.PathOf(row.stack),
                                           row.state, by_thread_ ? WaitKind() : kind},
                                          totals_.size())
                             .first->second;
    if (index == totals_.size())
      totals_.push_back({.stack = row.stack, .state = row.state, .kind = kind});
    WaitTotal& total = totals_[index];
    total.threads.insert(row.thread);
    if (times.longest > total.times.longest) total.kind = kind;
    total.times.Add(times);
    if (!row.lock.empty()) {
      const size_t lock = locks_.try_emplace({index, row.lock}, total.locks.size()).first->second;
      if (lock == total.locks.size()) total.locks.emplace_back(row.lock, WaitTimes());
      total.locks[lock].second.Add(times);
    }
    if (row.waker_kind.empty()) return;
    const size_t waker =
        wakers_
            .try_emplace({index, row.waker_kind, by_thread_ ? row.waker : std::nullopt,
                          paths_.PathOf(row.waker_stack)},
                         total.wakers.size())
            .first->second;
    if (waker == total.wakers.size())
      total.wakers.push_back({.kind = row.waker_kind, .stack = row.waker_stack});
    if (row.waker) total.wakers[waker].threads.insert(*row.waker);
    total.wakers[waker].times.Add(times);
  }

  std::vector<WaitTotal> Take() && { return std::move(totals_); }

 private:
  CallPaths& paths_;
  bool by_thread_;
  std::vector<WaitTotal> totals_;
  absl::flat_hash_map<std::tuple<ThreadId, PathId, std::string_view, WaitKind>, size_t> indexes_;
  absl::flat_hash_map<std::pair<size_t, std::string_view>, size_t> locks_;
  absl::flat_hash_map<std::tuple<size_t, std::string_view, std::optional<ThreadId>, PathId>, size_t>
      wakers_;
};

WaitSummary SumWaits(const Profile& profile, const SwitchRows& rows, const EventFilter& filter) {
  CallPaths paths(profile);
  WaitKinds kinds(paths);
  WaitSummary summary;
  WaitSums by_thread(paths, true);
  WaitSums by_stack(paths, false);
  // One lock may be both fought over and slept on.
  absl::flat_hash_map<std::pair<std::string_view, bool>, size_t> locks;
  rows.ForEach(filter.Request({}), [&](const SwitchRow& row) {
    if (row.state != waits::kBlocked && row.state != waits::kPreempted) return;
    WaitTimes times{1, Overlap(row.left, row.woken, filter),
                    Overlap(row.woken, row.resumed, filter)};
    if (row.left < filter.from() && times.total() == 0) return;
    times.longest = times.total();
    times.longest_thread = row.thread;
    times.longest_from = std::max(row.left, filter.from());
    times.open = row.is_open ? 1 : 0;
    (row.state == waits::kBlocked ? summary.blocking : summary.preemption).Add(times);
    summary.has_wakers |= !row.waker_kind.empty();
    const WaitKind kind = kinds.Of(row);
    by_thread.Add(row, times, kind);
    by_stack.Add(row, times, kind);
    if (row.lock.empty()) return;
    const size_t index =
        locks.try_emplace({row.lock, kind == WaitKind::kIdle}, locks.size()).first->second;
    if (index == summary.by_lock.size()) summary.by_lock.push_back({row.lock});
    LockTotal& lock = summary.by_lock[index];
    times.longest = times.blocked;
    if (times.longest >= lock.times.longest) lock.stack = row.stack;
    lock.kind = std::min(lock.kind, kind);
    lock.threads.insert(row.thread);
    lock.times.Add(times);
  });
  summary.by_thread = std::move(by_thread).Take();
  summary.by_stack = std::move(by_stack).Take();
  return summary;
}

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
  open += other.open;
  if (other.longest < longest) return;
  longest = other.longest;
  longest_thread = other.longest_thread;
  longest_from = other.longest_from;
}

WaitSummary SummarizeWaits(const Profile& profile, const Selection& selection) {
  const SwitchRows rows(profile);
  const EventSet* events = &rows.events();
  if (!selection.event.empty() && profile.FindEvents(selection.event) != events) {
    throw UsageError("waits are made of CSwitch events; leave out --event");
  }
  const Weight checked(events->kind, selection.weight);
  WaitSummary summary = SumWaits(profile, rows, EventFilter(profile, selection));
  summary.lost = profile.LostOf(events - profile.events.data());
  const auto measure = [&](const auto& total) { return Measure(total.times, selection.weight); };
  const auto idle_last = [&](const auto& total) {
    return std::pair(total.kind != WaitKind::kIdle, measure(total));
  };
  std::ranges::stable_sort(summary.by_thread, std::greater(), measure);
  std::ranges::stable_sort(summary.by_stack, std::greater(), idle_last);
  std::ranges::stable_sort(summary.by_lock, std::greater(), idle_last);
  for (std::vector<WaitTotal>* list : {&summary.by_thread, &summary.by_stack}) {
    for (WaitTotal& wait : *list) {
      std::ranges::stable_sort(wait.wakers, std::greater(), measure);
      std::ranges::stable_sort(wait.locks, std::greater(),
                               [](const auto& lock) { return lock.second.blocked; });
    }
  }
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
