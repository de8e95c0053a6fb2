#include "analysis/latency/critical_path.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace cairn {
namespace {

class WakerFollower {
 public:
  WakerFollower(const ThreadTimes& times, CallPaths& paths, Nanoseconds least)
      : times_(times), paths_(paths), least_(least) {}

  std::vector<PathStep> BlockedSteps(ThreadId thread, std::span<const Interval> intervals) {
    constexpr size_t kDeepest = 12;
    Groups groups;
    for (const Interval interval : intervals) AddWaits(thread, interval, groups);
    std::vector<PathStep> steps;
    way_.push_back(thread);
    for (auto& [key, group] : groups) {
      PathStep& step = group.step;
      if (step.time < least_) continue;
      if (step.awaited && way_.size() < kDeepest && std::ranges::count(way_, *step.awaited) == 0)
        step.meanwhile = AllSteps(*step.awaited, step.parts);
      steps.push_back(std::move(step));
    }
    way_.pop_back();
    std::ranges::stable_sort(steps, std::greater(), &PathStep::time);
    return steps;
  }

 private:
  struct Group {
    PathStep step;
    std::set<const SwitchRow*> waits;
  };
  using Groups =
      std::map<std::tuple<PathId, std::string_view, std::optional<ThreadId>, std::string_view>,
               Group>;

  // A wait for a lock often has a timeout, and then begins again. It goes to whoever ends the last.
  void AddWaits(ThreadId thread, Interval interval, Groups& groups) {
    const SwitchRow* next = nullptr;
    const SwitchRow* ending = nullptr;
    const auto site_of = [&](const SwitchRow& row) {
      return UpToAsker(paths_, paths_.PathOf(row.stack));
    };
    for (const SwitchRow& row : std::views::reverse(times_.SwitchesIn(thread, interval))) {
      if (row.woken == row.left) continue;
      const bool begins_again =
          next != nullptr && !row.waker && kinds_.Of(row) == WaitKind::kLock &&
          row.lock == next->lock && site_of(row) == site_of(*next) &&
          next->left - std::min(next->left, row.resumed) < row.woken - row.left;
      if (!begins_again) ending = &row;
      next = &row;
      // While it waits, a lock can pass through other hands. Each release ends one holder's turn.
      Nanoseconds from = row.left;
      SwitchRow turn = *ending;
      for (const ThreadTimes::Release& release : times_.ReleasesDuring(row)) {
        if (kinds_.Of(row) != WaitKind::kLock) break;
        turn.waker_kind = "thread";
        turn.waker = release.thread;
        turn.waker_stack = release.stack;
        AddPart(row, turn,
                Interval{std::exchange(from, release.time), release.time}.Within(interval), groups);
      }
      AddPart(row, *ending, Interval{from, row.woken}.Within(interval), groups);
    }
  }

  // `ending` has the waker.
  void AddPart(const SwitchRow& row, const SwitchRow& ending, Interval part, Groups& groups) {
    if (part.length() == 0) return;
    const PathId waker = paths_.PathOf(ending.waker_stack);
    const PathStep fresh{
        .thread = row.thread,
        .path = InProgram(paths_, paths_.PathOf(row.stack)),
        .kind = kinds_.Of(row),
        .lock = row.lock,
        .waker_kind = ending.waker_kind,
        .device = ending.waker ? "" : DeviceIn(paths_, waker),
        .awaited = ending.waker ? ending.waker
                                : (times_.ReleasesDuring(row).empty() ? row.holder : std::nullopt),
        .waker_path = InProgram(paths_, waker)};
    Group& group =
        groups.try_emplace({fresh.path, fresh.lock, fresh.awaited, fresh.waker_kind}, Group{fresh})
            .first->second;
    group.step.time += part.length();
    group.step.is_exclusive |= row.holder.has_value();
    group.waits.insert(&row);
    group.step.count = group.waits.size();
    group.step.parts.push_back(part);
  }

  std::vector<PathStep> AllSteps(ThreadId thread, std::span<const Interval> intervals) {
    std::vector<PathStep> steps = BlockedSteps(thread, intervals);
    TimeSpent spent(times_, paths_);
    for (const Interval interval : intervals) spent.Add(thread, interval);
    for (const TimeSpent::Place& place : spent.StandOut(nullptr, static_cast<double>(least_))) {
      if (place.state != CpuState::kBlocked)
        steps.push_back({place.state, thread, place.path, static_cast<Nanoseconds>(place.time)});
    }
    std::ranges::stable_sort(steps, std::greater(), &PathStep::time);
    return steps;
  }

  const ThreadTimes& times_;
  CallPaths& paths_;
  const Nanoseconds least_;
  std::vector<ThreadId> way_;  // In a deadlock it would never end.
  WaitKinds kinds_{paths_};
};

}  // namespace

std::vector<PathStep> FollowWakers(const ThreadTimes& times, CallPaths& paths, ThreadId thread,
                                   Interval interval, Nanoseconds least) {
  return WakerFollower(times, paths, std::max<Nanoseconds>(least, 1))
      .BlockedSteps(thread, {&interval, 1});
}

}  // namespace cairn
