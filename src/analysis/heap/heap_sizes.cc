#include "analysis/heap/heap_sizes.h"

#include <algorithm>
#include <map>
#include <queue>

#include "analysis/heap/allocations.h"

namespace cairn {
namespace {

// A level that changes over time, and its maximum in each bin. Times must not fall.
class LevelTrack {
 public:
  LevelTrack(Nanoseconds from, Nanoseconds to, size_t bins)
      : from_(from), length_(std::max<Nanoseconds>(to - from, 1)), bins_(bins) {}

  uint64_t level() const { return level_; }
  void Set(Nanoseconds time, uint64_t level) {
    if (time > from_) {
      const auto bin = static_cast<size_t>(std::min<__uint128_t>(
          __uint128_t{time - from_} * bins_.size() / length_, bins_.size() - 1));
      for (; next_bin_ <= bin; ++next_bin_) bins_[next_bin_] = level_;
      bins_[bin] = std::max(bins_[bin], level);
    }
    level_ = level;
  }
  std::vector<uint64_t> Finish() {
    std::fill(bins_.begin() + static_cast<ptrdiff_t>(next_bin_), bins_.end(), level_);
    return std::move(bins_);
  }

 private:
  Nanoseconds from_;
  Nanoseconds length_;
  std::vector<uint64_t> bins_;
  size_t next_bin_ = 0;
  uint64_t level_ = 0;
};

Nanoseconds EndOfRange(const Profile& profile, const Selection& selection) {
  return std::max(selection.from, std::min(selection.to, profile.Duration()));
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
  using Ending = std::tuple<Nanoseconds, ThreadId, uint64_t>;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> endings;
  const auto end_up_to = [&](Nanoseconds time) {
    for (; !endings.empty() && std::get<0>(endings.top()) <= time; endings.pop()) {
      const auto [gone, thread, bytes] = endings.top();
      change(gone, thread, -bytes);
    }
  };
  const Allocations allocations(profile, selection);
  OrderedScan scan(allocations.events(), allocations.Request({kThreadColumn}));
  for (EventBlock block; scan.Next(block);) {
    allocations.ForEachIn(block, [&](size_t /*row*/, const Allocation& allocation) {
      if (allocation.gone <= std::max(allocation.time, timeline.from)) return;
      end_up_to(allocation.time);
      change(allocation.time, allocation.thread, allocation.amount.bytes);
      endings.emplace(allocation.gone, allocation.thread, allocation.amount.bytes);
    });
  }
  end_up_to(timeline.to);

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
                                             size_t bin_count) {
  const EventSet* events = profile.FindEvents(kResidentEvent);
  if (events == nullptr || events->kind.fields.size() <= kAnonymousBytes) return std::nullopt;
  LevelTrack all(selection.from, EndOfRange(profile, selection), bin_count);
  LevelTrack anonymous = all;
  std::map<uint32_t, std::array<uint64_t, 2>> by_pid;
  ResidentSizes sizes;
  const EventFilter filter(profile, {.processes = selection.processes, .to = selection.to});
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
  sizes.bins = all.Finish();
  sizes.peak = std::ranges::max(sizes.bins);
  sizes.anonymous_peak = std::ranges::max(anonymous.Finish());
  return sizes;
}

}  // namespace cairn
