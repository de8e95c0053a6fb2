#include <ranges>

#include "analysis/latency/path_words.h"
#include "analysis/latency/slow_calls.h"
#include "analysis/waiting/waits_json.h"
#include "base/error.h"
#include "server/answers.h"

namespace cairn::answers {
namespace {

constexpr size_t kMaxWaits = 200;
constexpr size_t kMaxCalls = 20;

// What the page needs to ask for a critical path.
Json MomentOf(ThreadId thread, Nanoseconds from, Nanoseconds to) {
  return Json::Object({{"thread", thread}, {"from", from}, {"to", to}});
}

Json LongestOf(const WaitTimes& times) {
  return MomentOf(times.longest_thread, times.longest_from, times.longest_from + times.longest);
}

void KeepFirst(auto& list, size_t most) { list.resize(std::min(list.size(), most)); }

// A critical path as a picture: a lane for each thread, and a link for each time that one waited.
class PathPicture {
 public:
  PathPicture(const Profile& profile, const ThreadTimes& times, ThreadId first)
      : profile_(profile), times_(times), threads_{first} {}

  void Add(const std::vector<PathStep>& steps) {
    constexpr size_t kMostParts = 30;
    for (const PathStep& step : steps) {
      if (step.state != CpuState::kBlocked) continue;
      const size_t waiter = LaneOf(step.thread);
      const Json waker = step.awaited ? Json(LaneOf(*step.awaited)) : Json();
      const std::string cause = WakerOf(profile_, step);
      std::vector<Interval> parts = step.parts;
      std::ranges::stable_sort(parts, std::greater(), &Interval::length);
      KeepFirst(parts, kMostParts);
      // A part can also end as a lock passes to another holder, or with the range.
      const auto times_of = [&](Interval part) {
        const std::span<const SwitchRow> rows = times_.SwitchesIn(step.thread, part);
        const bool is_woken = std::ranges::any_of(rows, [&](const SwitchRow& row) {
          return row.woken == part.to && !row.is_open && row.waker == step.awaited;
        });
        return ListOf(std::array<Json, 3>{part.from, part.to, is_woken});
      };
      links_.Push(Json::Object({{"waiter", waiter},
                                {"waker", waker},
                                {"cause", cause},
                                {"lock", step.lock},
                                {"parts", ListOf(parts, times_of)}}));
      Add(step.meanwhile);
    }
  }

  const Json& links() const { return links_; }

  Json Lanes(Interval interval) const {
    constexpr size_t kMostStretches = 1000;
    using Stretch = std::pair<CpuState, Interval>;
    return ListOf(threads_, [&](ThreadId thread) {
      std::vector<Stretch> stretches;
      for (const SwitchRow& row : times_.SwitchesIn(thread, interval)) {
        for (const auto& [state, time] : {Stretch{CpuState::kRunning, {row.ran_from, row.left}},
                                          Stretch{CpuState::kBlocked, {row.left, row.woken}},
                                          Stretch{CpuState::kReady, {row.woken, row.resumed}}}) {
          if (time.Within(interval).length() > 0)
            stretches.emplace_back(state, time.Within(interval));
        }
      }
      std::ranges::stable_sort(stretches, std::greater(),
                               [](const Stretch& one) { return one.second.length(); });
      KeepFirst(stretches, kMostStretches);
      const auto stretch_of = [](const Stretch& one) {
        return ListOf(std::array<Json, 3>{NameOf(one.first), one.second.from, one.second.to});
      };
      return Json::Object({{"thread", thread},
                           {"name", profile_.threads[thread].name},
                           {"tid", profile_.threads[thread].tid},
                           {"stretches", ListOf(stretches, stretch_of)}});
    });
  }

 private:
  size_t LaneOf(ThreadId thread) {
    const size_t lane = std::ranges::find(threads_, thread) - threads_.begin();
    if (lane == threads_.size()) threads_.push_back(thread);
    return lane;
  }

  const Profile& profile_;
  const ThreadTimes& times_;
  std::vector<ThreadId> threads_;
  Json links_ = Json::Array();
};

}  // namespace

Json Waits(Workspace& workspace, const Query& query) {
  constexpr size_t kMaxOfEach = 5;
  const auto [shape, selection] = workspace.Select(query);
  const Profile& profile = shape->profile();
  WaitSummary summary = SummarizeWaits(profile, selection);
  if (summary.by_stack.empty()) return Empty(workspace.ExplainEmpty(query));
  // A wake that is missing from the events could have given the lock another holder.
  std::vector<Deadlock> deadlocks;
  if (summary.lost == 0 && query.Texts("where").empty())
    deadlocks = FindDeadlocks(profile, EventFilter(profile, selection));
  KeepFirst(deadlocks, kMaxOfEach);

  WaitsJson json(profile, StackForm::kWithChain);
  const auto wait_of = [&](WaitTotal wait) -> Json {
    KeepFirst(wait.wakers, kMaxOfEach);
    KeepFirst(wait.locks, kMaxOfEach);
    return json.OfAllThreads(wait).Set("longest", LongestOf(wait.times));
  };
  const auto lock_of = [&](const LockTotal& lock) -> Json {
    return json.ToJson(lock).Set("longest", LongestOf(lock.times));
  };
  // Neither the idle ones nor the others may crowd out the rest.
  const auto listed = [](const auto& all, auto describe) {
    Json list = Json::Array();
    std::array<size_t, 2> counts{};
    for (const auto& one : all) {
      if (counts.at(one.kind == WaitKind::kIdle ? 1 : 0)++ < kMaxWaits) list.Push(describe(one));
    }
    return list;
  };
  Json blocking = Json::Object();
  Json preemption = Json::Object();
  return Json::Object(
      {{"blocking", SetWaitTimes(summary.blocking, blocking)},
       {"preemption", SetWaitTimes(summary.preemption, preemption)},
       {"lost", summary.lost},
       {"hasWakers", summary.has_wakers},
       {"placeCount", summary.by_stack.size()},
       {"lockCount", summary.by_lock.size()},
       {"merged", listed(summary.by_stack, wait_of)},
       {"locks", listed(summary.by_lock, lock_of)},
       {"deadlocks", ListOf(deadlocks, [&](const Deadlock& one) { return json.ToJson(one); })}});
}

Json Slowest(Workspace& workspace, const Query& query) {
  const auto [shape, selection] = workspace.Select(query, Workspace::Shaping::kKeepingOthers);
  const Profile& profile = shape->profile();
  const EventSet& events = ChooseEvents(profile, selection.event);
  const CallDurations calls = MeasureCalls(
      events, EventFilter(profile, selection), kMaxCalls,
      {query.Number("shortest").value_or(0), query.Number("below").value_or(kEndOfTime)});
  if (calls.sorted.empty()) return Empty(workspace.ExplainEmpty(query));
  SlowCalls slow(profile, events.kind, calls);
  const auto call_of = [&](const TimedCall& call) -> Json {
    return slow.ToJson(call, StackForm::kWithChain)
        .Set("moment", MomentOf(call.thread, call.from, call.to));
  };
  return DurationsJson(events.kind, calls).Set("calls", ListOf(calls.slowest, call_of));
}

Json Path(Workspace& workspace, const Query& query) {
  const auto [shape, selection] = workspace.Select(query, Workspace::Shaping::kKeepingOthers);
  const Profile& profile = shape->profile();
  const ThreadId thread = query.Number("thread", UINT32_MAX).value_or(UINT32_MAX);
  if (thread >= profile.threads.size()) Fail("the recording has no such thread");
  const Interval interval{selection.from, EndOfPicture(profile, selection)};
  const ThreadTimes times(profile, {.of_all = {interval}});
  if (!times.has_switches())
    return Empty(
        "to see what it waited for, record with --stackwalk Profile+CSwitch+ReadyThread too");
  CallPaths paths(profile);
  constexpr Nanoseconds kLeastPart = 20;
  const std::vector<PathStep> steps =
      FollowWakers(times, paths, thread, interval, interval.length() / kLeastPart);
  PathPicture picture(profile, times, thread);
  picture.Add(steps);
  return Json::Object({{"from", interval.from},
                       {"to", interval.to},
                       {"sentence", steps.empty() ? "" : SentenceOf(paths, steps.front())},
                       {"steps", StepsJson(paths, steps, StackForm::kWithChain)},
                       {"lanes", picture.Lanes(interval)},
                       {"links", picture.links()}});
}

}  // namespace cairn::answers
