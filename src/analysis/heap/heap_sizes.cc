#include "analysis/heap/heap_sizes.h"

#include <algorithm>
#include <map>

#include "analysis/heap/allocations.h"
#include "analysis/time/level_track.h"

namespace cairn {
namespace {

Nanoseconds EndOfRange(const Profile& profile, const Selection& selection) {
  return std::max(selection.from, std::min(selection.to, profile.Duration()));
}

// Memory is a process's, so any one of its threads selects all.
std::optional<std::vector<ThreadId>> WithSiblings(
    const Profile& profile, const std::optional<std::vector<ThreadId>>& threads) {
  if (!threads) return std::nullopt;
  std::vector<bool> processes(profile.processes.size());
  for (const ThreadId id : *threads) processes[profile.threads[id].process] = true;
  std::vector<ThreadId> all;
  for (ThreadId id = 0; id < profile.threads.size(); ++id) {
    if (processes[profile.threads[id].process]) all.push_back(id);
  }
  return all;
}

void Describe(uint32_t id, LevelTrack& track, Activity& activity) {
  activity.id = id;
  activity.bins = track.Finish();
  activity.weight = std::ranges::max(activity.bins);
}

}  // namespace

Timeline HeapTimeline(const Profile& profile, const Selection& selection, size_t bin_count) {
  Timeline timeline;
  timeline.from = selection.from;
  timeline.to = EndOfRange(profile, selection);
  timeline.has_maxima = true;
  const LevelTrack blank(timeline.from, timeline.to, bin_count);
  LevelTrack all = blank;
  std::map<ProcessId, LevelTrack> processes;
  std::map<ThreadId, LevelTrack> threads;  // By the thread that allocated.
  const auto change = [&](Nanoseconds time, ThreadId thread, uint64_t bytes) {
    for (LevelTrack* track :
         {&all, &threads.try_emplace(thread, blank).first->second,
          &processes.try_emplace(profile.threads[thread].process, blank).first->second}) {
      track->Set(time, track->level() + bytes);
    }
  };
  FollowLiveBytes(Allocations(profile, selection), {kThreadColumn}, timeline.from, timeline.to,
                  change);

  timeline.weight = std::ranges::max(all.Finish());
  std::map<ProcessId, ProcessActivity> by_id;
  for (auto& [id, track] : threads)
    Describe(id, track, by_id[profile.threads[id].process].threads.emplace_back());
  for (auto& [id, process] : by_id) {
    Describe(id, processes.at(id), process);
    std::ranges::stable_sort(process.threads, std::greater(), &Activity::weight);
    timeline.processes.push_back(std::move(process));
  }
  std::ranges::stable_sort(timeline.processes, std::greater(), &Activity::weight);
  return timeline;
}

std::optional<ResidentSizes> ResidentSizesOf(const Profile& profile, const Selection& selection,
                                             size_t bin_count, std::optional<Nanoseconds> end) {
  const EventSet* events = profile.FindEvents(kResidentEvent);
  if (events == nullptr || events->kind.fields.size() <= kAnonymousBytes) return std::nullopt;
  LevelTrack all(selection.from, end.value_or(EndOfRange(profile, selection)), bin_count);
  LevelTrack anonymous = all;
  std::map<uint32_t, std::array<uint64_t, 2>> by_pid;
  ResidentSizes sizes;
  const EventFilter filter(profile,
                           {.processes = selection.processes,
                            .to = selection.to,
                            .exact_threads = WithSiblings(profile, selection.exact_threads)});
  OrderedScan(*events, filter.Request(Columns::All()))
      .ForEachRow([&](const EventBlock& block, size_t row) {
        const std::array<uint64_t, 2> now = {
            static_cast<uint64_t>(block.values[kResidentBytes][row]),
            static_cast<uint64_t>(block.values[kAnonymousBytes][row])};
        const auto before = std::exchange(
            by_pid[profile.processes[profile.threads[block.threads[row]].process].pid], now);
        all.Set(block.times[row], all.level() + now[0] - before[0]);
        anonymous.Set(block.times[row], anonymous.level() + now[1] - before[1]);
        if (now[0] == 0) return;
        sizes.last = all.level();
        sizes.anonymous_last = anonymous.level();
      });
  if (by_pid.empty()) return std::nullopt;
  if (end > profile.Duration()) all.Set(profile.Duration(), 0);
  sizes.bins = all.Finish();
  sizes.peak = std::ranges::max(sizes.bins);
  sizes.anonymous_peak = std::ranges::max(anonymous.Finish());
  return sizes;
}

}  // namespace cairn
